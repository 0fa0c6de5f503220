#include "passes/latency/diagnosis.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "base/text.hpp"
#include "base/units.hpp"
#include "stats/descriptive.hpp"
#include "stats/interval.hpp"
#include "stats/stopping.hpp"
#include "stats/trend.hpp"

namespace infermeter {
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
    warn(record, "drift",
         "The machine's speed drifted by {} during the run, so another run may fall outside this "
         "interval. {}",
         format_percent(std::fabs(*drift)), remedy);
  } else if (latency.launches >= stats::fewest_rounds_to_converge &&
             half_width(latency.median, latency.ci_low, latency.ci_high) >
                 std::max(noisy_half_width, record.method.tolerance)) {
    warn(record, "noisy", "Launches disagree: their medians span {} to {}. {}",
         format_ms(std::ranges::min(levels)), format_ms(std::ranges::max(levels)), remedy);
  }
}

void check_contention(Record& record, const Observations& seen) {
  const double waiting = to_ms(seen.time_preempted) / to_ms(seen.wall_time);
  if (waiting > contended_share) {
    warn(record, "contended",
         "The model waited for a core {} of the time. Stop other work, or use fewer threads.",
         format_percent(std::min(waiting, 1.0)));
  }
}

void check_tolerance(Record& record, bool interleaved, std::string_view lever = "--budget") {
  const Latency& latency = record.latency_ms.value();
  if (latency.interval_from == "blocks") {
    warn(record, "few_launches",
         "The model is too slow to launch three times, so the interval comes from blocks within "
         "launches, and may be too narrow. A --budget of {} allows three.",
         format_ms(2 * (record.load_ms.value() + record.warm_up_ms.value())));
    return;
  }
  const auto& ratio = record.versus_baseline;
  if (interleaved ? !ratio || ratio->converged : record.converged) return;
  const double reached = ratio ? half_width(ratio->ratio, ratio->ci_low, ratio->ci_high)
                               : half_width(latency.median, latency.ci_low, latency.ci_high);
  const std::string asked = format_percent(record.method.tolerance);
  const std::string shortfall =
      reached > record.method.tolerance
          ? fmt::format("{}short of the ±{} asked for",
                        format_percent(reached) == asked ? "just " : "", asked)
          : fmt::format("but convergence takes {}", stats::fewest_rounds_to_converge);
  warn(record, "not_converged",
       "The {} is known to ±{} after {} launches, {}. Raise {} to narrow it.",
       ratio ? "ratio" : "median", format_percent(reached), latency.launches, shortfall, lever);
}

// The change from the first half of a round to the second, where all rounds agree on one.
std::optional<double> change_within_rounds(const std::vector<Round>& rounds) {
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

void check_warm_up(Record& record, const Observations& seen) {
  const auto settled = std::ranges::count_if(seen.launches, &LaunchObservation::settled);
  const auto change = change_within_rounds(seen.rounds);
  if (change || 2 * settled < std::ssize(seen.launches)) {
    warn(record, "not_steady",
         "Calls were still getting {} after warm-up. Raise --budget or --min-samples, which "
         "lengthens each launch.",
         change.value_or(0) > 0 ? "slower" : "faster");
  }
}

void check_setup(Record& record, const Observations& seen) {
  const Platform& platform = record.platform;
  if (record.threads > platform.usable_cores()) {
    warn(record, "oversubscribed", "{} threads share {} usable cores. Try --threads all.",
         record.threads, platform.usable_cores());
  } else if (platform.cpu_quota && *platform.cpu_quota < 1) {
    warn(record, "oversubscribed",
         "The CPU quota is {} of one core, so calls are held up. Raise the container's limit.",
         format_percent(*platform.cpu_quota));
  }
  if (platform.governor && *platform.governor != "performance" && !record.method.pin_clocks) {
    warn(record, "frequency_scaling",
         "The CPU governor is '{}', so the clock may follow the load. For figures that repeat, "
         "use --pin-clocks.",
         *platform.governor);
  }
  if (const auto& outputs = seen.tensors.value().non_finite_outputs; !outputs.empty()) {
    warn(record, "non_finite_output",
         "NaN or infinity in output {}, so the model may not have done its usual work. Give "
         "real data with --input.",
         join(outputs));
  }
}

void check_device(Record& record, const Observations& seen) {
  if (const auto& check = record.output_check; check && !check->passed.has_value()) {
    warn(
        record, "unchecked_outputs",
        "The outputs were not checked, as {}. Give real data with --input, or check them yourself.",
        check->reason.value());
  }
  const EffectiveSettings& settings = seen.launches.front().load.settings;
  if (settings.run_moves_inputs || settings.run_moves_outputs) {
    warn(record, "transfer_in_latency",
         "The latency includes copies to or from {}, which this runtime makes inside each "
         "call. Add another point's transfer times before comparing with it.",
         record.device);
  }
  if (!record.placement) return;
  if (record.placement->software) {
    warn(record, "software_device",
         "Device {} is {}, which computes on the CPU. Use these figures to test a set-up, not to "
         "judge a GPU.",
         record.device, record.placement->device_name.value_or("a software driver"));
  }
  if (!record.placement->cpu_nodes) {
    warn(
        record, "unknown_placement",
        "This runtime does not tell which layers it leaves to the CPU. Compare with --device cpu.");
    return;
  }
  std::vector<std::string> nodes = *record.placement->cpu_nodes;
  if (nodes.empty()) return;
  constexpr std::size_t most_named = 8;
  const std::size_t count = nodes.size();
  if (count > most_named) {
    nodes.resize(most_named);
    nodes.push_back(fmt::format("and {} more in the record's placement", count - most_named));
  }
  warn(record, "partial_placement",
       "Not everything runs on {}. Left on the CPU: {}. Replace these to avoid the round trips.",
       record.device, join(nodes));
}

}  // namespace

void forget_warnings(Record& record, const std::vector<std::string>& codes) {
  std::erase_if(record.warnings, [&](const Warning& warning) { return has(codes, warning.code); });
}

void diagnose_conditions(Record& record, const Observations& seen) {
  check_device(record, seen);
  check_setup(record, seen);
  check_warm_up(record, seen);
  check_contention(record, seen);
}

void diagnose_evidence(Record& record, const Observations& seen, bool interleaved) {
  check_noise(record, seen.levels_ms(),
              interleaved
                  ? "Ratios hold, since the sides took turns; for latencies use a quieter machine."
                  : "Use a quieter machine, or `compare`, which cancels such changes.");
  check_tolerance(record, interleaved);
}

void diagnose_visits(Record& record, const std::vector<double>& levels) {
  forget_warnings(record, {"drift", "noisy", "few_launches", "not_converged"});
  if (record.latency_ms.value().interval_from == "blocks") {
    warn(record, "few_launches",
         "The interval comes from blocks within fewer than three visits, and may be too narrow. "
         "Add --repetitions 3.");
    return;
  }
  check_noise(record, levels, "Use a quieter machine, or add --repetitions.");
  check_tolerance(record, false, "--repetitions");
}

}  // namespace infermeter
