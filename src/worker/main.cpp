

#include <cstdio>
#include <cstdlib>

#include "base/child_process.hpp"
#include "runtimes/module_loader.hpp"
#include "worker/runtime_worker.hpp"

int main() {
  using namespace infermeter;
  std::optional<Channel> channel = connect_to_parent();
  if (!channel) {
    std::fputs("infermeter-worker is started by infermeter, not by hand\n", stderr);
    return 2;
  }
  RuntimeWorker worker(
      [](const RuntimeChoice& runtime) { return open_backend(runtime.name, runtime.path); },
      system_clock());
  try {
    while (true) {
      // The request is freed before the next one is awaited.
      const std::string reply = answer(worker, channel->receive());
      channel->send(reply);
    }
  } catch (const ChannelClosed&) {
    std::_Exit(0);  // A runtime's destructors are one more place to hang.
  }
}
