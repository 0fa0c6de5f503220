#include "executors/executor.hpp"

#include <random>
#include <thread>

#include "base/error.hpp"
#include "base/machine/target.hpp"
#include "executors/local_executor.hpp"
#include "executors/transports.hpp"
#include "passes/spec.hpp"

namespace infermeter {

void run_to_end(Executor& executor, const Job& job, const JobListener& listener) {
  std::random_device random;
  const std::string ticket = fmt::format("{:08x}{:08x}{:08x}", random(), random(), random());
  if (executor.has_queue()) listener.on_progress({.pass = "in the queue"});
  std::optional<Ending> ending;
  while (!ending || ending->has_vanished) {
    ending.reset();
    executor.submit(ticket, [&] { return job; },
                    {listener, [&](const Ending& end) { ending = end; }});
    while (!ending) {
      std::this_thread::sleep_for(std::chrono::milliseconds(50));
      executor.collect();
    }
    if (ending->was_withdrawn) throw Failure("the job was taken out of its queue");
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
  const auto refuse = [&](std::string_view activity) {
    if (is_over_rpc(target))
      throw BadInput("{} cannot {}: use --on ssh:// or a fleet", transport_of(target).rpc_server,
                     activity);
  };
  for (const PassSpec* pass : passes_asked_by(method)) {
    if (!pass->works_over_rpc && pass->applies_to == nullptr) refuse(pass->activity);
  }
  if (method.pin_clocks) refuse("pin clocks (--pin-clocks)");
  if (method.affinity) refuse("choose cores (--affinity)");
}

}  // namespace infermeter
