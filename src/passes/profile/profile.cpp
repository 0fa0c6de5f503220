#include "passes/profile/profile.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "measure/rounds.hpp"
#include "measure/worker_pool.hpp"
#include "passes/profile/launch.hpp"
#include "passes/summary.hpp"
#include "stats/descriptive.hpp"

namespace infermeter::profile_pass {
namespace {

constexpr Duration model_stretch = std::chrono::milliseconds(400);
constexpr int most_profiled_launches = 12;
// Each subject has up to eight workers, of which two hold its model.
constexpr std::size_t most_at_once = 2;
// What an event costs differs by about this much from one type of kernel to another.
constexpr double spread_of_event_costs = 0.3;

// A profiler that rounds down loses half a microsecond of most kernels, and less of one that it
// reads as under a microsecond. Those get back no more than the call has room for.
std::vector<double> own_times_us(const ProfileReading& reading) {
  const double within_us = reading.within_event_us.value_or(0);
  const double whole_us = reading.whole_event_us;
  std::vector<double> us = reading.kernel_us;
  std::vector<double> guessed_us(us.size());
  for (std::size_t i = 0; i < us.size(); ++i) {
    const Kernel& kernel = reading.profile.kernels[i];
    if (within_us < 0 && us[i] < kernel.runs) guessed_us[i] = -within_us * kernel.runs;
    us[i] -= kernel.runs * within_us + kernel.hidden_events * whole_us +
             kernel.inner_events * (whole_us - within_us);
  }
  const double excess_us = std::reduce(us.begin(), us.end()) - reading.clean_us;
  const double all_guessed_us = std::reduce(guessed_us.begin(), guessed_us.end());
  if (excess_us <= 0 || all_guessed_us == 0) return us;
  for (std::size_t i = 0; i < us.size(); ++i)
    us[i] -= guessed_us[i] * std::min(excess_us / all_guessed_us, 1.0);
  return us;
}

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
    const std::vector<double> us = own_times_us(reading);
    for (std::size_t i = 0; i < us.size(); ++i)
      shares[positions[reading.profile.kernels[i].key()]] = us[i] / reading.clean_us;
  }
  return all;
}

Observation observation_of(const std::vector<ProfileReading>& readings) {
  std::vector<double> slowdowns;
  std::vector<double> costs_us;
  std::vector<double> tiny_kernels;
  for (const ProfileReading& reading : readings) {
    slowdowns.push_back(reading.profiled_us / reading.clean_us);
    if (!reading.within_event_us) continue;
    costs_us.push_back(*reading.within_event_us);
    tiny_kernels.push_back(reading.tiny_kernel_us.value() / reading.clean_us);
  }
  Observation seen{{.launches = static_cast<int>(readings.size()),
                    .profiler_slowdown = stats::median(slowdowns)},
                   shares_of(readings)};
  seen.kernels->roofs = readings[0].roofs;
  if (costs_us.empty()) return seen;
  seen.pass.event_cost_us = stats::median(costs_us);
  seen.kernels->error_us += spread_of_event_costs * std::fabs(*seen.pass.event_cost_us);
  seen.kernels->tiny_kernel = stats::median(tiny_kernels);
  return seen;
}

// In each launch a profiled worker takes turns with a clean one, on the model. So do two more on
// a chain of tiny layers that shows the profiler's own cost.
class ProfilePass final : public Pass {
 public:
  using Pass::Pass;

  void run(Measurements all) override {
    std::set<Measurement*> chosen;
    for (Measurement& one : all) {
      if (one.visit.error || (is_only_where_changed(method_) && !has_changed(one, all))) continue;
      chosen.insert({&one, &all[one.subject.baseline]});
    }
    std::vector<Measurement*> models;
    std::map<Measurement*, std::vector<Measurement>> pipelines;
    for (Measurement* one : chosen) {
      if (one->subject.stages.empty()) models.push_back(one);
      if (one->subject.stages.empty() || one->visit.error) continue;
      for (Measurement& stage : pipelines[one] = stages_of(*one, testbed_))
        models.push_back(&stage);
    }
    profile(models);
    for (const auto& [pipeline, stages] : pipelines) gather(*pipeline, stages);
    if (!is_only_where_changed(method_)) return;
    for (Measurement& one : all) one.visit.failed_passes.erase(name);
  }

  void visit(Measurement& one) override {
    if (!profiles_briefly(method_)) return Pass::visit(one);
    one.attempt(name, [&] {
      const Point& point = one.subject.point;
      if (!one.worker.process) one.worker = context_.pool.take(point);
      if (!one.worker.process) one.worker = open_worker(testbed_.launcher, point, method_);
      one.observe(name, observation_of({read_briefly(one)}));
    });
    give_back_worker(one);
  }

 private:
  // A runtime's profiler sees one model, so each stage has been profiled by itself.
  static void gather(Measurement& pipeline, const std::vector<Measurement>& stages) {
    Observation whole{.kernels = KernelShares{}};
    for (std::size_t i = 0; i < stages.size(); ++i) {
      const Visit& visit = stages[i].visit;
      if (stages[i].has_failed(name)) {
        pipeline.visit.failed_passes[name] = fmt::format(
            "stage '{}': {}", pipeline.subject.point.stages[i].name, visit.failed_passes.at(name));
        return;
      }
      const Observation own = visit.observations.at(name);
      if (own.pass.profiler_slowdown > whole.pass.profiler_slowdown) whole.pass = own.pass;
      whole.stages.push_back(own.kernels.value());
    }
    pipeline.observe(name, whole);
  }

  // Of several models, the first one's own settings are no part of the change.
  static bool has_changed(const Measurement& one, Measurements all) {
    const auto is_of_first_model = [&](const Measurement& each) {
      return each.subject.point.model == all[0].subject.point.model;
    };
    if (is_of_first_model(one) && !std::ranges::all_of(all, is_of_first_model)) return false;
    const Record record = infermeter::summarise({.setup = one.setup, .visits = {one.visit}});
    return record.versus_baseline && has({"slower", "faster"}, record.versus_baseline->verdict);
  }

  void profile(std::span<Measurement* const> subjects) const {
    if (subjects.empty()) return;
    const auto holds_device = [](const Measurement* one) { return one->subject.holds_device; };
    const std::size_t at_once = std::ranges::any_of(subjects, holds_device) ? 1 : most_at_once;
    std::vector<std::vector<ProfileReading>> readings(subjects.size());
    const auto take = [&](int round) {
      for (std::size_t first = 0; first < subjects.size(); first += at_once) {
        auto read =
            read_launches(subjects.subspan(first, std::min(at_once, subjects.size() - first)),
                          testbed_, std::min(model_stretch, method_.budget / 12), round == 0);
        for (std::size_t i = 0; i < read.size(); ++i) {
          if (read[i]) readings[first + i].push_back(std::move(*read[i]));
        }
      }
    };
    const auto all_failed = [&] {
      return std::ranges::all_of(subjects,
                                 [](const Measurement* one) { return one->has_failed(name); });
    };
    run_rounds(
        {name, method_.budget * std::ssize(subjects), take, most_profiled_launches, all_failed},
        testbed_.clock, context_.on_progress);
    for (std::size_t i = 0; i < subjects.size(); ++i)
      subjects[i]->attempt(name, [&] { subjects[i]->observe(name, observation_of(readings[i])); });
  }
};

}  // namespace

PassSpec spec() {
  return {.name = name,
          .position = 4,
          .options = {{.flag = "--layers",
                       .help = "Also time the layers in place, and set them against a baseline's",
                       .key = name,
                       .is_for_run = false}},
          .identity = [](const Subject& /*any*/, const Method& /*any*/) { return Json(name); },
          .runs_once = true,
          .activity = "time layers in place (layers --isolated works)",
          .start = start_pass<ProfilePass>,
          .summarise = summarise};
}

}  // namespace infermeter::profile_pass
