#include <algorithm>
#include <cmath>
#include <span>

#include "base/text.hpp"
#include "base/units.hpp"
#include "passes/latency/latency.hpp"
#include "stats/descriptive.hpp"
#include "stats/interval.hpp"
#include "stats/stopping.hpp"
#include "stats/trend.hpp"

namespace infermeter::latency_pass {
namespace {

constexpr double smallest_drift = 0.02;
constexpr double noisy_half_width = 0.05;
constexpr double contended_share = 0.1;

double half_width(double estimate, double low, double high) {
  return stats::Interval{estimate, low, high}.relative_half_width();
}

void check_noise(Record& record, const std::vector<double>& levels, std::string_view remedy) {
  const Latency& latency = record.latency_ms.value();
  const auto drift = stats::detect_drift(levels);
  if (drift && std::fabs(*drift) > std::max(smallest_drift, record.method.tolerance)) {
    warn(record.warnings, "drift",
         "The machine's speed drifted by {} during the run, so another run may fall outside this "
         "interval. {}",
         format_percent(std::fabs(*drift)), remedy);
  } else if (latency.launches >= stats::fewest_rounds_to_converge &&
             half_width(latency.median, latency.ci_low, latency.ci_high) >
                 std::max(noisy_half_width, record.method.tolerance)) {
    warn(record.warnings, "noisy", "Launches disagree: their medians span {} to {}. {}",
         format_ms(std::ranges::min(levels)), format_ms(std::ranges::max(levels)), remedy);
  }
}

void check_contention(Record& record, const std::vector<Observation>& visits) {
  const double waiting = std::ranges::max(visits, {}, &Observation::waiting_share).waiting_share;
  if (waiting > contended_share) {
    warn(record.warnings, "contended",
         "The model waited for a core {} of the time. Stop other work, or use fewer threads.",
         format_percent(std::min(waiting, 1.0)));
  }
}

void check_tolerance(Record& record, bool interleaved) {
  const Latency& latency = record.latency_ms.value();
  if (latency.interval_from == "blocks") {
    warn(record.warnings, "few_launches",
         "The model is too slow to launch three times, so the interval comes from blocks within "
         "launches, and may be too narrow. A --budget of {} allows three.",
         format_ms(2 * (record.load_ms.value() + record.warm_up_ms.value())));
    return;
  }
  const auto& ratio = record.versus_baseline;
  if (interleaved ? !ratio || ratio->converged : record.converged) return;
  // Whoever asked for no tolerance misses only a verdict, and a gate says itself if it lacks one.
  if (record.method.stops_when_gates_clear && !record.method.limits.empty() && !record.sweep)
    return;
  if (record.method.is_quick && !record.sweep && (!ratio || ratio->verdict != "unsure")) return;
  const double reached = ratio ? half_width(ratio->ratio, ratio->ci_low, ratio->ci_high)
                               : half_width(latency.median, latency.ci_low, latency.ci_high);
  const std::string asked = format_percent(record.method.tolerance);
  const std::string shortfall =
      reached > record.method.tolerance
          ? fmt::format("{}short of the ±{} asked for",
                        format_percent(reached) == asked ? "just " : "", asked)
          : fmt::format("but convergence takes {}", stats::fewest_rounds_to_converge);
  warn(record.warnings, "not_converged",
       "The {} is known to ±{} after {} launches, {}. Raise {} to narrow it.",
       ratio ? "ratio" : "median at the machine's present speed", format_percent(reached),
       latency.launches, shortfall, record.sweep ? "--repetitions" : "--budget");
}

// The change from the first half of a round to the second, where all rounds agree on one.
std::optional<double> change_within_rounds(std::span<const Round> rounds) {
  std::vector<double> changes;
  for (const Round& round : rounds) {
    if (round.samples.size() < 2) return std::nullopt;
    const std::vector<double> ms = to_ms(round.samples);
    const auto middle = ms.begin() + std::ssize(ms) / 2;
    changes.push_back(stats::median({middle, ms.end()}) / stats::median({ms.begin(), middle}));
  }
  const stats::Interval change = stats::ratio_interval(changes);
  const bool clear = change.high < 1 - smallest_drift || change.low > 1 + smallest_drift;
  return clear ? std::optional(change.estimate - 1) : std::nullopt;
}

// A short visit often seems unsteady by chance, so all of them must.
void check_warm_up(Record& record, const std::vector<Observation>& visits) {
  std::optional<double> change;
  for (const auto& [visit, rounds] : rounds_by_visit(record)) {
    const std::vector<LaunchCosts>& launches = visits.at(visit).launches;
    change = change_within_rounds(rounds);
    if (!change &&
        2 * std::ranges::count_if(launches, &LaunchCosts::settled) >= std::ssize(launches))
      return;
  }
  warn(record.warnings, "not_steady",
       "Calls were still getting {} after warm-up. Raise --budget or --min-samples, which "
       "lengthens each launch.",
       change.value_or(0) > 0 ? "slower" : "faster");
}

void check_setup(Record& record, const std::vector<Observation>& visits) {
  const Observation& seen = visits.back();
  if (record.device != "cpu" && (seen.run_moves_inputs || seen.run_moves_outputs)) {
    warn(record.warnings, "transfer_in_latency",
         "The latency includes copies to or from {}, which this runtime makes inside each "
         "call. Add another point's transfer times before comparing with it.",
         record.device);
  }
  const Platform& platform = record.platform;
  if (record.threads > platform.usable_cores()) {
    warn(record.warnings, "oversubscribed", "{} threads share {} usable cores. Try --threads all.",
         record.threads, platform.usable_cores());
  } else if (platform.cpu_quota && *platform.cpu_quota < 1) {
    warn(record.warnings, "oversubscribed",
         "The CPU quota is {} of one core, so calls are held up. Raise the container's limit.",
         format_percent(*platform.cpu_quota));
  }
  if (platform.governor && *platform.governor != "performance" && !record.method.pin_clocks) {
    warn(record.warnings, "frequency_scaling",
         "The CPU governor is '{}', so the clock may follow the load. For figures that repeat, "
         "use --pin-clocks.",
         *platform.governor);
  }
  // NaN may come and go, and a gate must know of it from any visit.
  Row outputs;
  for (const Observation& visit : visits)
    std::ranges::copy_if(visit.tensors.non_finite_outputs, std::back_inserter(outputs),
                         [&](const auto& output) { return !has(outputs, output); });
  if (!outputs.empty()) {
    warn(record.warnings, "non_finite_output",
         "NaN or infinity in output {}, so the model may not have done its usual work. Give "
         "real data with --input.",
         join(outputs));
  }
}

}  // namespace

void diagnose(Record& record, const std::vector<Observation>& visits,
              const std::vector<double>& levels) {
  const bool interleaved = visits.back().is_interleaved;
  check_setup(record, visits);
  check_warm_up(record, visits);
  check_contention(record, visits);
  if (record.sweep && record.latency_ms.value().interval_from == "blocks") {
    return warn(
        record.warnings, "few_launches",
        "The interval comes from blocks within fewer than three visits, and may be too narrow. "
        "Add --repetitions 3.");
  }
  const char* remedy = "Use a quieter machine, or `compare`, which cancels such changes.";
  if (interleaved)
    remedy = "Ratios hold, since the sides took turns; for latencies use a quieter machine.";
  if (record.sweep) remedy = "Use a quieter machine, or add --repetitions.";
  check_noise(record, levels, remedy);
  check_tolerance(record, interleaved);
}

}  // namespace infermeter::latency_pass
