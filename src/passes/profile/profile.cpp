#include "passes/profile/profile.hpp"

#include <algorithm>
#include <cmath>

#include "measure/rounds.hpp"
#include "passes/profile/launch.hpp"
#include "stats/descriptive.hpp"

namespace infermeter::profile_pass {
namespace {

constexpr Duration model_stretch = std::chrono::milliseconds(400);
constexpr int most_profiled_launches = 12;
// What an event costs differs by about this much from one type of kernel to another.
constexpr double spread_of_event_costs = 0.3;

KernelShares shares_of(const std::vector<ProfileReading>& readings) {
  KernelShares all{.error_us = readings[0].profile.error_us, .graph = readings[0].profile.graph};
  std::map<std::string, std::size_t> positions;
  for (const ProfileReading& reading : readings) {
    // A kernel that the earlier launches lacked goes after the one that it follows here.
    auto next = all.kernels.begin();
    for (const Kernel& kernel : reading.profile.kernels) {
      const auto known = positions.try_emplace(kernel.key()).second
                             ? all.kernels.insert(next, kernel)
                             : std::ranges::find(all.kernels, kernel.key(), &Kernel::key);
      next = known + 1;
    }
  }
  for (std::size_t i = 0; i < all.kernels.size(); ++i) positions[all.kernels[i].key()] = i;
  for (const ProfileReading& reading : readings) {
    std::vector<double>& shares = all.shares.emplace_back(all.kernels.size());
    const double within_us = reading.within_event_us.value_or(0);
    const double whole_us = reading.whole_event_us;
    for (std::size_t i = 0; i < reading.kernel_us.size(); ++i) {
      const Kernel& kernel = reading.profile.kernels[i];
      const double profilers_us = kernel.runs * within_us + kernel.hidden_events * whole_us +
                                  kernel.inner_events * (whole_us - within_us);
      shares[positions[kernel.key()]] = (reading.kernel_us[i] - profilers_us) / reading.clean_us;
    }
  }
  return all;
}

// In each launch a profiled worker takes turns with a clean one, on the model. So do two more on
// the subject's part, which is a chain of tiny layers that shows the profiler's own cost.
class ProfilePass final : public Pass {
 public:
  using Pass::Pass;

  void run(Measurements all) override {
    for (Measurement& one : all) one.attempt(name, [&] { one.observe(name, profile(one)); });
  }

 private:
  Observation profile(const Measurement& one) const {
    std::vector<ProfileReading> readings;
    std::vector<double> slowdowns;
    std::vector<double> costs_us;
    const auto take = [&](int round) {
      const ProfileReading& reading = readings.emplace_back(
          read_launch(one.subject, one.setup, testbed_,
                      std::min(model_stretch, method_.budget / 12), round == 0));
      slowdowns.push_back(reading.profiled_us / reading.clean_us);
      if (reading.within_event_us) costs_us.push_back(*reading.within_event_us);
    };
    const int launches = run_rounds({name, method_.budget, take, most_profiled_launches},
                                    testbed_.clock, context_.on_progress);
    Observation seen{{.launches = launches, .profiler_slowdown = stats::median(slowdowns)},
                     shares_of(readings)};
    if (costs_us.empty()) return seen;
    seen.pass.event_cost_us = stats::median(costs_us);
    seen.kernels->error_us += spread_of_event_costs * std::fabs(*seen.pass.event_cost_us);
    return seen;
  }
};

}  // namespace

PassSpec spec() {
  return {.name = name,
          .position = 4,
          .options = {{.flag = "--layers",
                       .help = "Also keep each point's layers, timed in place",
                       .key = name,
                       .is_only_for_sweeps = true}},
          .identity = [](const Subject& /*any*/, const Method& /*any*/) { return Json(name); },
          .runs_once = true,
          .activity = "time layers in place (layers --isolated works)",
          .start = start_pass<ProfilePass>,
          .summarise = summarise};
}

}  // namespace infermeter::profile_pass
