#include <sys/resource.h>

#include <cstdio>
#include <cstdlib>
#include <fstream>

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
  // If a model exhausts memory, the kernel should end this process and no other.
  std::ofstream("/proc/self/oom_score_adj") << 1000;
  // Dumping gigabytes of core would hold up the report of a crash.
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);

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
