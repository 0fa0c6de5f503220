#include "record/history.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/digest.hpp"
#include "base/lists.hpp"
#include "base/timestamps.hpp"
#include "base/units.hpp"
#include "record/correction.hpp"
#include "stats/descriptive.hpp"
#include "stats/interval.hpp"

namespace infermeter {
namespace {

// Shared machines wander by 3 to 18%. This much is assumed of an unknown one, and half as much
// after a few measurements.
constexpr double margin_without_history = 0.075;
constexpr double moments_to_halve_it = 4;
// With this many repeats of a point, its own scatter has replaced that of other models.
constexpr double repeats_to_rely_on = 10;
constexpr int fewest_for_quartiles = 4;
// Probes that are slower than usual by more than this factor were disturbed.
constexpr double calm_probe_factor = 1.06;

void add_departures(std::vector<double>& departures, const std::vector<double>& levels) {
  if (levels.size() < 2) return;
  const double centre = stats::median(levels);
  // Levels lie nearer to their own centre than to the true one.
  const auto count = static_cast<double>(levels.size());
  for (const double level : levels)
    departures.push_back(std::log(level / centre) * std::sqrt(count / (count - 1)));
}

double margin_of(const std::vector<double>& levels) {
  std::vector<double> departures;
  add_departures(departures, levels);
  return stats::margin_of_departures(departures);
}

double least_margin(const History& history) {
  return margin_without_history / (1 + history.moments / moments_to_halve_it);
}

double margin_for(double median_ms, const History& history) {
  std::vector<double> own = transformed(history.repeats, &PastLevel::median_ms);
  const double unproven = std::max(1 - static_cast<double>(own.size()) / repeats_to_rely_on, 0.0);
  own.push_back(median_ms);
  return std::max({least_margin(history), history.margin * unproven, margin_of(own)});
}

// A model that is bound by memory would have been this much faster at another time.
double slowdown_by_memory(const Speed& speed, const History& history) {
  if (!speed.memory_probe_ms || !history.usual_memory_probe_ms) return 1;
  return memory_slowdown(*speed.memory_probe_ms, *history.usual_memory_probe_ms);
}

// A margin covers the usual changes. This finds where the latency usually lies, in case the
// measurement met a rare one.
std::vector<double> usual_levels_ms(const Record& record, const History& history) {
  const std::vector<double> repeats = transformed(history.repeats, &PastLevel::median_ms);
  if (std::ssize(repeats) >= fewest_for_quartiles)
    return {stats::quantile(repeats, 0.25), stats::quantile(repeats, 0.75)};
  const std::optional<double> ratio = record.speed.value().ratio;
  if (!ratio) return {};
  const double of_memory = slowdown_by_memory(record.speed.value(), history);
  if (history.moments < fewest_for_quartiles || !history.low_scale_ms)
    return {record.corrected_ms.value() / of_memory};
  return {*ratio * *history.low_scale_ms / of_memory, *ratio * history.high_scale_ms.value()};
}

// The probes and the model feel a disturbance differently, so a correction may be wrong by as much
// as it corrects.
void correct(Record& record, const History& history, double margin) {
  Speed& speed = record.speed.value();
  if (!speed.ratio) return;
  const double usual = history.usual_probe_ms.value_or(speed.probe_ms.value());
  speed.usual_probe_ms = usual;
  std::vector<double> calm_ratios;
  for (const PastLevel& repeat : history.repeats) {
    if (repeat.ratio && repeat.probe_ms <= calm_probe_factor * usual)
      calm_ratios.push_back(*repeat.ratio);
  }
  record.corrected_ms = *speed.ratio * usual;
  // Taking out a disturbance cannot make a model faster than it ever was without one.
  if (speed.probe_ms > calm_probe_factor * usual && !calm_ratios.empty()) {
    record.corrected_ms = std::clamp(std::ranges::min(calm_ratios) * usual, *record.corrected_ms,
                                     *speed.ratio * speed.probe_ms.value());
  }
  if (std::ssize(calm_ratios) >= fewest_for_quartiles)
    margin = std::max(least_margin(history), margin_of(calm_ratios));
  if (!history.usual_probe_ms) margin = std::max(margin, margin_without_history);
  const double doubt =
      std::exp(std::max(margin, std::fabs(std::log(speed.probe_ms.value() / usual))));
  speed.corrected_low = *record.corrected_ms / doubt / slowdown_by_memory(speed, history);
  speed.corrected_high = *record.corrected_ms * doubt;
  if (record.sweep) record.sweep->reference_ms = speed.usual_probe_ms;
}

void widen(Latency& latency, const Speed& speed) {
  const auto reach = [&](std::optional<double> value, auto& low, auto& high) {
    if (value && low) low = std::min(*low, *value * speed.wander_low);
    if (value && high) high = std::max(*high, *value * speed.wander_high);
  };
  reach(latency.mean, latency.mean_low, latency.mean_high);
  reach(latency.p90, latency.p90_low, latency.p90_high);
  reach(latency.p99, latency.p99_low, latency.p99_high);
  latency.ci_low = std::min(latency.ci_low, latency.median * speed.wander_low);
  latency.ci_high = std::max(latency.ci_high, latency.median * speed.wander_high);
}

void widen(Bounded& time, const Speed& speed) {
  time.ci_low = std::min(time.ci_low.value(), time.median * speed.wander_low);
  time.ci_high = std::max(time.ci_high.value(), time.median * speed.wander_high);
}

void check_tolerance(Record& record) {
  const Latency& latency = record.latency_ms.value();
  const double reached =
      stats::Interval{latency.median, latency.ci_low, latency.ci_high}.relative_half_width();
  if (!record.converged || reached <= record.method.tolerance) return;
  record.converged = false;
  // A comparison and a sweep are after ratios, which the wander leaves alone.
  if (record.method.is_quick || record.sweep || record.speed.value().by_turns) return;
  warn(record.warnings, "not_converged",
       "The launches agree to within the ±{} asked for, but the machine may wander by ±{}. More "
       "runs into this store will tell if it does, and `compare` cancels it.",
       format_percent(record.method.tolerance), format_percent(reached));
}

}  // namespace

// The probes show how the machine changes between any two measurements. Repeats of a point also
// show the changes that the probes miss.
History history_of(const std::vector<PastLevel>& levels) {
  if (levels.empty()) return {};
  std::map<std::string, std::vector<double>> by_point;
  std::vector<double> scales_ms;
  for (const PastLevel& level : levels) {
    by_point[level.point].push_back(level.median_ms);
    if (level.ratio) scales_ms.push_back(level.median_ms / *level.ratio);
  }
  std::vector<double> of_repeats;
  for (const auto& [point, medians] : by_point) add_departures(of_repeats, medians);
  // A level tells nothing of the machine unless it has the probes' times or a repeat.
  const auto telling = std::ranges::count_if(levels, [&](const PastLevel& level) {
    return level.ratio || by_point[level.point].size() > 1;
  });
  const auto [first, last] = std::ranges::minmax(transformed(levels, &PastLevel::started_at));
  History history{static_cast<int>(telling), to_seconds(time_between(first, last)),
                  std::max(margin_of(scales_ms), stats::margin_of_departures(of_repeats))};
  if (scales_ms.empty()) return history;
  history.low_scale_ms = stats::quantile(scales_ms, 0.25);
  history.high_scale_ms = stats::quantile(scales_ms, 0.75);
  return history;
}

// A model's own threads may spin beside the probes, as its runtime sees fit. A fleet's devices
// share their target, and so one history.
std::string machine_key(const Record& record) {
  Platform platform = record.platform;
  platform.memory_bytes = 0;  // It varies from one boot to the next.
  if (record.target != "local") platform.host.clear();
  return digest_of({json_text(
      Json::array({probes_version, record.target, platform, record.method.pin_clocks, record.device,
                   record.threads, record.threads > 1 ? record.runtime.name : ""}))});
}

std::string scale_key(const Record& record) {
  return digest_of({json_text(Json::array({record.speed.value().machine, record.tags}))});
}

std::string point_key(const Record& record) {
  Point point = record.requested;
  point.model.clear();  // The digest stands for the model, under any name.
  return digest_of(
      {json_text(Json::array({scale_key(record), record.model.digest, point, record.runtime,
                              record.placement, transformed(record.inputs, &InputRecord::digest),
                              record.speed.value().by_turns, record.sweep.has_value()}))});
}

void apply_history(Record& record, const History& history) {
  if (!record.speed || !record.latency_ms) return;
  Speed& speed = *record.speed;
  const double median = record.latency_ms->median;
  const double margin = margin_for(median, history);
  correct(record, history, margin);
  speed.history = history.moments;
  speed.history_s = history.span_s;
  speed.wander_low = std::exp(-margin);
  speed.wander_high = std::exp(margin);
  for (const double level : usual_levels_ms(record, history)) {
    speed.wander_low = std::min(speed.wander_low, level / median);
    speed.wander_high = std::max(speed.wander_high, level / median);
  }
  widen(*record.latency_ms, speed);
  if (auto generation = record.section<Generation>(generation_section)) {
    widen(generation->ttft_ms, speed);
    if (generation->tpot_ms) widen(*generation->tpot_ms, speed);
    record.sections[generation_section] = generation;
  }
  check_tolerance(record);
}

}  // namespace infermeter
