#include "record/estimates.hpp"

#include <algorithm>

namespace infermeter {
namespace {

// No number of frames could show that none is ever missed, so this share stands in for none.
constexpr double share_for_none = 0.01;

template <typename Figures>
Estimate read_latency(const Figures& latency, std::string_view figure, Regime regime) {
  using Bound = std::optional<double>;
  const auto estimate = [&](Bound value, Bound low, Bound high) {
    return Estimate{regime,          value,           low.value_or(0), high.value_or(HUGE_VAL),
                    latency.samples, latency.launches};
  };
  if (figure == "min") return estimate(latency.min, latency.min, latency.min);
  if (figure == "max") return estimate(latency.max, latency.max, latency.max);
  if (figure == "mean") return estimate(latency.mean, latency.mean_low, latency.mean_high);
  // A percentile is at least as high as the lower ones, whose bounds take fewer calls.
  const Bound p90_low = std::max(latency.p90_low, Bound(latency.ci_low));
  if (figure == "p90") return estimate(latency.p90, p90_low, latency.p90_high);
  if (figure == "p99")
    return estimate(latency.p99, std::max(latency.p99_low, p90_low), latency.p99_high);
  return estimate(latency.median, latency.ci_low, latency.ci_high);
}

std::vector<Estimate> read_latencies(const Record& record, std::string_view figure) {
  std::vector<Estimate> estimates;
  if (record.latency_ms)
    estimates.push_back(read_latency(*record.latency_ms, figure, Regime::tight));
  if (record.pace)
    estimates.push_back(read_latency(record.pace->latency_ms, figure, Regime::paced));
  if (record.sustain && record.sustain->latency_ms)
    estimates.push_back(read_latency(*record.sustain->latency_ms, figure, Regime::sustained));
  else if (record.sustain)
    estimates.push_back({.regime = Regime::sustained});
  return estimates;
}

// At a pace, it is the rate that calls as slow as the paced ones could keep.
std::vector<Estimate> read_throughputs(const Record& record) {
  std::vector<Estimate> estimates = read_latencies(record, "median");
  const double per_ms = static_cast<double>(record.batch) * 1e3;
  for (Estimate& estimate : estimates) {
    if (estimate.value) estimate.value = per_ms / *estimate.value;
    estimate.low = per_ms / std::exchange(estimate.high, per_ms / estimate.low);
  }
  return estimates;
}

std::vector<Estimate> read_missed(const Record& record) {
  std::vector<Estimate> estimates;
  if (const auto& pace = record.pace) {
    estimates.push_back({Regime::paced,
                         static_cast<double>(pace->missed) / static_cast<double>(pace->frames),
                         pace->missed_low.value_or(0), pace->missed_high.value_or(1), pace->frames,
                         pace->latency_ms.launches});
  }
  if (const auto& sustain = record.sustain; sustain && sustain->missed) {
    estimates.push_back({Regime::sustained, sustain->missed_share, sustain->missed_low.value_or(0),
                         sustain->missed_high.value_or(1), sustain->calls, 1});
  }
  return estimates;
}

std::vector<Estimate> read_slowdowns(const Record& record) {
  std::vector<Estimate> estimates;
  const auto add = [&](Regime regime, const std::optional<Comparison>& versus, int launches) {
    if (versus)
      estimates.push_back({regime, versus->ratio, versus->ci_low, versus->ci_high, 0, launches});
  };
  if (record.latency_ms) add(Regime::tight, record.versus_baseline, record.latency_ms->launches);
  if (record.pace)
    add(Regime::paced, record.pace->versus_baseline, record.pace->latency_ms.launches);
  return estimates;
}

}  // namespace

std::vector<Estimate> estimates_of(const Record& record, std::string_view figure) {
  if (figure == "throughput") return read_throughputs(record);
  if (figure == "missed") return read_missed(record);
  return figure == "slowdown" ? read_slowdowns(record) : read_latencies(record, figure);
}

std::optional<double> allowed_share(const Limit& limit) {
  if (limit.figure == "p90") return 0.1;
  if (limit.figure == "p99") return 0.01;
  if (limit.figure == "missed") return limit.value > 0 ? limit.value : share_for_none;
  return std::nullopt;
}

}  // namespace infermeter
