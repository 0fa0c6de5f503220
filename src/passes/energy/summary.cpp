#include <algorithm>
#include <cmath>

#include "base/lists.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "measure/spread.hpp"
#include "passes/energy/energy.hpp"
#include "passes/wording.hpp"
#include "stats/descriptive.hpp"
#include "stats/interval.hpp"

namespace infermeter::energy_pass {
namespace {

using Windows = std::vector<EnergyWindow>;

constexpr double smallest_load = 0.02;
constexpr double uncertain_energy = 0.05;
constexpr double other_speed = 0.1;
// NVIDIA gives this margin for a Jetson's rails.
constexpr double rail_accuracy = 0.05;

// Which sensor can be read may change between a sweep's visits.
Windows windows_of(Windows windows, const Energy& energy, bool paced) {
  std::erase_if(windows, [&](const EnergyWindow& window) {
    return window.paced != paced || window.source != energy.source;
  });
  return windows;
}

template <typename Figure>
double window_mean(const Windows& windows, Figure figure) {
  return stats::mean(transformed(windows, figure));
}

CallEnergy energy_of(const Windows& windows) {
  const std::vector<double> total =
      transformed(windows, [](const EnergyWindow& w) { return w.watts * w.ms_per_call(); });
  const std::vector<double> above = transformed(
      windows, [](const EnergyWindow& w) { return (w.watts - w.idle_watts) * w.ms_per_call(); });
  CallEnergy energy{.mj_per_inference = stats::mean(total),
                    .above_idle_mj = stats::mean(above),
                    .mean_watts = window_mean(windows, &EnergyWindow::watts),
                    .idle_watts = window_mean(windows, &EnergyWindow::idle_watts),
                    .ms_per_inference = window_mean(windows, &EnergyWindow::ms_per_call),
                    .windows = static_cast<int>(windows.size())};
  if (windows.size() < 2) return energy;
  const stats::Interval interval = stats::mean_interval(total);
  energy.ci_low = interval.low;
  energy.ci_high = interval.high;
  // The windows share one idle level, so its error does not show in their scatter.
  const double margin =
      stats::margin_of_mean(above) +
      window_mean(windows, &EnergyWindow::idle_doubt_watts) * energy.ms_per_inference;
  energy.above_idle_ci_low = energy.above_idle_mj - margin;
  energy.above_idle_ci_high = energy.above_idle_mj + margin;
  return energy;
}

void add_rails(Record& record, std::vector<RailEnergy>& rails, const Windows& windows) {
  for (std::size_t rail = 0; rail < rails.size(); ++rail) {
    const auto mean_if_known = [&](auto readings, bool per_call) -> std::optional<double> {
      double sum = 0;
      for (const EnergyWindow& window : windows) {
        const std::vector<std::optional<double>>& watts = window.*readings;
        if (watts.size() != rails.size() || !watts[rail]) return std::nullopt;
        sum += *watts[rail] * (per_call ? window.ms_per_call() : 1);
      }
      return sum / static_cast<double>(windows.size());
    };
    RailEnergy& figures = rails[rail];
    figures.mj_per_inference = mean_if_known(&EnergyWindow::rail_watts, true);
    figures.mean_watts = mean_if_known(&EnergyWindow::rail_watts, false);
    figures.idle_watts = mean_if_known(&EnergyWindow::idle_rail_watts, false);
    if (figures.mean_watts && figures.idle_watts) {
      figures.above_idle_mj =
          *figures.mj_per_inference - *mean_if_known(&EnergyWindow::idle_rail_watts, true);
    } else {
      record.missing["energy.rails"] = "a rail's counter stood still, as it does when switched off";
    }
  }
}

void diagnose_sensor(Record& record, const Energy& energy, const Windows& all) {
  const Windows windows = windows_of(all, energy, false);
  const double doubt = window_mean(windows, &EnergyWindow::idle_doubt_watts);
  if (energy.mean_watts - energy.idle_watts <= smallest_load * energy.idle_watts + doubt) {
    warn(record.warnings, "load_not_seen",
         "The sensor {} reads {} under load and {} idle, so it may not cover this device. Stop "
         "other work, or {}.",
         energy.source, format_watts(energy.mean_watts), format_watts(energy.idle_watts),
         record.method.meter ? "check what the meter prints: a bare number is taken as watts"
                             : "choose another with --sensor");
  }
  if (!std::ranges::all_of(all, &EnergyWindow::settled)) {
    warn(record.warnings, "power_not_steady",
         "The power was still rising or falling in a window, so the sensor lags or the machine is "
         "changing. Stop other work, and look at the trace in `infermeter report`.");
  }
  for (const RailEnergy& rail : energy.rails) {
    if (rail.role != "within" || rail.mean_watts <= (1 + rail_accuracy) * energy.mean_watts)
      continue;
    warn(record.warnings, "rail_above_total",
         "The rail {} reads more than the total that should contain it. Check this board with an "
         "external meter.",
         rail.name);
    break;
  }
}

void diagnose_energy(Record& record, const Energy& energy) {
  const double mj = energy.mj_per_inference.value();
  const double half_width = (energy.ci_high.value_or(mj) - energy.ci_low.value_or(mj)) / 2 / mj;
  if (half_width > std::max(uncertain_energy, record.method.tolerance)) {
    warn(record.warnings, "energy_uncertain",
         "The energy is known to ±{} after {} windows. Raise {} to narrow it.",
         format_percent(half_width), energy.windows, record.sweep ? "--repetitions" : "--budget");
  }
  const double usual_ms = record.latency_ms.value().mean;
  if (std::fabs(energy.ms_per_inference / usual_ms - 1) > other_speed) {
    warn(record.warnings, "energy_at_other_speed",
         "Calls took {} on average while energy was measured, and {} before. Use a quieter "
         "machine, or --sustain to see whether it throttles.",
         format_ms(energy.ms_per_inference), format_ms(usual_ms));
  }
}

// A sensor is too slow for one token. The tokens get what the prompts leave of a window's energy.
void add_token_energy(Record& record, const Windows& windows) {
  Generation generation = record.sections.at(generation_section);
  const auto of_prompt = [](const EnergyWindow& w) {
    return w.prompt_watts.value() * 1e3 * w.prompt_seconds.value() / static_cast<double>(w.calls);
  };
  const auto of_token = [&](const EnergyWindow& w) {
    return (w.watts * w.ms_per_call() - of_prompt(w)) /
           static_cast<double>(generation.generated_tokens - 1);
  };
  const auto bounded = [&](auto figure) -> std::optional<Bounded> {
    std::vector<double> mj = transformed(windows, figure);
    for (double& each : mj) each /= static_cast<double>(record.batch);
    const double mean = stats::mean(mj);
    if (mean <= 0) return std::nullopt;
    if (mj.size() < 2) return Bounded{mean};
    const double margin = stats::margin_of_mean(mj);
    return Bounded{mean, std::max(mean - margin, 0.0), mean + margin};
  };
  generation.mj_per_prompt = bounded(of_prompt);
  if (generation.tpot_ms) generation.mj_per_token = bounded(of_token);
  if (generation.tpot_ms && !generation.mj_per_token)
    record.missing[generation_section] =
        "the tokens' energy is lost in the prompt's: raise --generate";
  record.sections[generation_section] = generation;
}

void add_energy_comparison(Record& record, Energy& energy, const std::vector<double>& ratios) {
  if (std::ssize(ratios) < energy.windows) {
    record.missing["energy.versus_baseline"] = "the baseline failed";
    return;
  }
  Comparison versus = comparison_of(ratios, energy.windows, record.method.tolerance);
  if (versus.verdict == "slower") versus.verdict = "more";
  if (versus.verdict == "faster") versus.verdict = "less";
  energy.versus_baseline = versus;
}

}  // namespace

void summarise(const Json& observations, Record& record) {
  Windows all;
  for (const Observation seen : observations)
    all.insert(all.end(), seen.windows.begin(), seen.windows.end());
  const Observation latest = observations.back();
  Energy energy = latest.sensor;
  const Windows tight = windows_of(all, energy, false);
  static_cast<CallEnergy&>(energy) = energy_of(tight);
  if (record.sections.contains(pace_section))
    record.sections[pace_section][name] = energy_of(windows_of(all, energy, true));
  if (tight.size() < 2) record.missing["energy.ci_low"] = "an interval takes two visits";
  add_rails(record, energy.rails, tight);
  if (record.sections.contains(generation_section)) add_token_energy(record, tight);
  diagnose_sensor(record, energy, all);
  diagnose_energy(record, energy);
  if (latest.ratios) add_energy_comparison(record, energy, *latest.ratios);
  record.sections[name] = energy;
  record.sections["energy_windows"] = all;
}

void estimate(Estimates& all, const Record& record, const Record* /*baseline*/) {
  const std::optional<CallEnergy> energy = record.section<CallEnergy>(name);
  if (!energy || !energy->mj_per_inference || !record.latency_ms) return;
  all.push_back(Estimate{.launches = record.latency_ms->launches}.of(
      name, energy->mj_per_inference, energy->ci_low, energy->ci_high));
}

void describe(std::vector<Row>& lines, const Record& record) {
  constexpr std::size_t rails_per_line = 3;
  if (!record.sections.contains(name)) return;
  const Energy energy = record.sections.at(name);
  lines.push_back({"energy", fmt::format("{} per call   (95% interval {}; {} window{})",
                                         or_dash(energy.mj_per_inference, format_mj),
                                         span_of(energy.ci_low, energy.ci_high, format_mj),
                                         energy.windows, energy.windows == 1 ? "" : "s")});
  lines.push_back(
      {"above idle",
       fmt::format("{} ({}); {} under load, {} idle", format_mj(energy.above_idle_mj),
                   span_of(energy.above_idle_ci_low, energy.above_idle_ci_high, format_mj),
                   format_watts(energy.mean_watts), format_watts(energy.idle_watts))});
  Row rails;
  for (const RailEnergy& rail : energy.rails) {
    rails.push_back(fmt::format("{} {}{}", rail.name, or_dash(rail.mj_per_inference, format_mj),
                                rail.role == "counted" ? "" : " (" + rail.role + ")"));
  }
  for (std::size_t i = 0; rails.size() > 1 && i < rails.size(); ++i) {
    if (i % rails_per_line == 0) {
      lines.push_back({i == 0 ? "rails" : "", rails[i]});
    } else {
      lines.back().back() += ", " + rails[i];
    }
  }
  lines.push_back({"sensor", fmt::format("{}: {}", energy.source, energy.covers)});
  lines.push_back({"", fmt::format("it updates every {}, and reading it took {} of a core",
                                   format_ms(energy.update_period_ms),
                                   format_percent(energy.sampler.cpu_fraction))});
}

PassRow tabulate(const Record& record) {
  const Energy energy = record.sections.at(name);
  return {"Energy of one call",
          {"energy", "95% interval", "above idle", "power", "sensor"},
          {or_dash(energy.mj_per_inference, format_mj),
           span_of(energy.ci_low, energy.ci_high, format_mj), format_mj(energy.above_idle_mj),
           format_watts(energy.mean_watts), energy.source},
          true,
          energy.versus_baseline};
}

// Like a histogram, the trace is only for a page that is small enough to have its records' samples.
Json chart(const Record& record) {
  if (record.rounds.empty() || record.rounds[0].samples.empty()) return nullptr;
  const std::optional<Energy> energy = record.section<Energy>(name);
  if (!energy || energy->trace.watts.empty()) return nullptr;
  Json trace = energy->trace;
  trace["covers"] = energy->covers;
  return trace;
}

}  // namespace infermeter::energy_pass
