// A model on ONNX Runtime at one thread, with a sensor read at the highest rate and not at all, by
// turns. Usage: sampler_effect MODEL SYSFS

#include <fmt/core.h>

#include "base/system/cores.hpp"
#include "measure/power/meter_process.hpp"
#include "measure/power/wattmeter.hpp"
#include "prepare/preparer.hpp"
#include "sensors/platform_probe.hpp"
#include "stats/interval.hpp"

namespace infermeter {
namespace {

using namespace std::chrono_literals;

constexpr int rounds = 300;

// Of mean times, since a median would leave out the very calls that were interrupted.
stats::Interval sampler_effect(LoadGenerator& model, Meter& meter) {
  const auto mean_ms = [&](bool sampled) {
    meter.sample(sampled ? std::optional(polling_interval(1ms, true, {})) : std::nullopt);
    const Block block = model.keep(Load::tight, 50ms);
    return to_ms(block.wall_time) / static_cast<double>(block.calls);
  };
  std::vector<double> ratios;
  for (int round = 0; round < rounds; ++round) {
    const bool outer = round % 2 == 0;
    const double first = mean_ms(outer);
    const double inner = mean_ms(!outer) + mean_ms(!outer);
    const double ratio = (first + mean_ms(outer)) / inner;
    ratios.push_back(outer ? ratio : 1 / ratio);
  }
  return stats::median_interval(ratios);
}

bool keeps_to_target(const std::string& file, const std::string& sysfs) {
  const Testbed testbed{launch_worker_process, system_clock(), probe_platform(sysfs)};
  const Subject subject = Preparer().prepare({file, "onnxruntime"}, testbed.platform);
  const std::unique_ptr<WorkerClient> worker = launch_warm(subject, {}, testbed);
  const std::vector<int> cores = usable_cores();
  worker->confine_to({cores.front()});
  LoadGenerator model(*worker, testbed.clock, std::nullopt);
  bool met = true;
  for (const int core : {cores.back(), cores.front()}) {
    const std::unique_ptr<Meter> meter = start_meter_process({core});
    meter->open_sensor({sysfs, {"cpu"}});
    const stats::Interval effect = sampler_effect(model, *meter);
    fmt::print("sampler on {} core: {:.4f} ({:.4f} to {:.4f})\n",
               core == cores.front() ? "the model's" : "another", effect.estimate, effect.low,
               effect.high);
    met = met && effect.high < 1.03;
  }
  return met;
}

}  // namespace
}  // namespace infermeter

int main(int argc, char** argv) try {
  return argc == 3 && infermeter::keeps_to_target(argv[1], argv[2]) ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
