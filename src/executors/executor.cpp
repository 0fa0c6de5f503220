#include "executors/executor.hpp"

#include <random>
#include <thread>

#include "base/error.hpp"
#include "base/machine/target.hpp"
#include "executors/fleet/fleet_executor.hpp"
#include "executors/local_executor.hpp"
#include "executors/rpc/rpc_executor.hpp"
#include "executors/ssh/ssh_executor.hpp"

namespace infermeter {

void run_to_end(Executor& executor, const Job& job, const JobListener& listener) {
  std::random_device random;
  const std::string ticket = fmt::format("{:08x}{:08x}{:08x}", random(), random(), random());
  if (executor.has_queue()) listener.on_progress({.pass = "on the fleet"});
  std::optional<Ending> ending;
  while (!ending || ending->has_vanished) {
    ending.reset();
    executor.submit(ticket, [&] { return job; },
                    {listener, [&](const Ending& end) { ending = end; }});
    while (!ending) {
      std::this_thread::sleep_for(std::chrono::milliseconds(50));
      executor.collect();
    }
    if (ending->was_withdrawn) throw Failure("the job was taken out of the fleet's queue");
  }
  if (ending->error) throw Failure("{}", *ending->error);
}

std::unique_ptr<Executor> open_executor(const std::string& target, const Access& access) {
  const Target parsed = parse_target(target);
  const std::string_view scheme = transport_of(target).scheme;
  if (scheme == "ssh") return open_ssh_executor(parsed, access);
  if (scheme.starts_with("fleet")) return open_fleet_executor(parsed, access);
  if (is_over_rpc(target)) return open_rpc_executor(target, access);
  return std::make_unique<LocalExecutor>();
}

void require_possible(const std::string& target, const Method& method) {
  if (!is_over_rpc(target)) return;
  for (const auto& [asked, what] :
       {std::pair{method.energy, "measure energy (--energy)"},
        {method.pin_clocks, "pin clocks (--pin-clocks)"},
        {method.layers && !method.isolated, "time layers in place (layers --isolated works)"},
        {method.pace.has_value(), "keep a pace (--pace)"},
        {method.sustain.has_value(), "watch for throttling (--sustain)"},
        {method.affinity.has_value(), "choose cores (--affinity)"}}) {
    if (asked)
      throw BadInput("{} cannot {}: use --on ssh:// or a fleet", transport_of(target).rpc_server,
                     what);
  }
}

}  // namespace infermeter
