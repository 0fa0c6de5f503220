#include <cstdio>
#include <string_view>

#include "base/json.hpp"
#include "base/system/child_process.hpp"
#include "runtimes/module_loader.hpp"
#include "sensors/clock_pin.hpp"
#include "worker/protocol.hpp"
#include "worker/runtime_worker.hpp"
#include "worker/sampler.hpp"

namespace infermeter {
namespace {

// Pins the clocks on request, and restores them when this process is told to end or its parent
// dies. A signal handler could not restore them safely.
void keep_clocks(Channel& parent) {
  const std::string request = parent.receive();
  defer_ending();
  std::optional<ClockPin> pin;
  parent.send(answer_with(request, [&](const std::string& /*call*/, const Json& argument) {
    return Json(pin.emplace(argument.at("sysfs"), argument.at("devices")).mhz());
  }));
  await_ending();
}

template <typename Service>
[[noreturn]] void serve(Channel& parent, Service& service) try {
  while (true) {
    // The request is freed before the next one is awaited.
    const std::string reply = answer(service, parent.receive());
    parent.send(reply);
  }
} catch (const ChannelClosed&) {
  end_process_group();  // A runtime's destructors are one more place to hang.
}

}  // namespace
}  // namespace infermeter

int main(int argc, char** argv) {
  using namespace infermeter;
  std::optional<Channel> channel = connect_to_parent();
  if (!channel) {
    std::fputs("infermeter-worker is started by infermeter, not by hand\n", stderr);
    return 2;
  }
  const std::string_view role = argc > 1 ? argv[1] : "";
  if (role == "clocks") {
    try {
      keep_clocks(*channel);
    } catch (const ChannelClosed&) {
      return 1;
    }
    return 0;
  }
  if (role == "meter") {
    end_process_group_with_parent();  // An external meter's command is in this group.
    Sampler sampler;
    serve(*channel, sampler);
  }
  const auto open = [](const RuntimeChoice& runtime) {
    return runtime.server ? open_rpc_backend(runtime.name, runtime.path, *runtime.server)
                          : open_backend(runtime.name, runtime.path);
  };
  WorkerSlots slots{[&] { return std::make_unique<RuntimeWorker>(open, system_clock()); }};
  serve(*channel, slots);
}
