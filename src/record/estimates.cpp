#include "record/estimates.hpp"

#include "base/json.hpp"

#include <algorithm>

namespace infermeter {
namespace {

// No number of frames could show that none is ever missed, so this share stands in for none.
constexpr double share_for_none = 0.01;

using Bound = std::optional<double>;

template <typename Times>
void add_times(Estimates& all, const Record& record, const Times& times, Estimate calls) {
  calls.samples = times.samples;
  calls.launches = times.launches;
  const Estimate median = calls.of("median", times.median, times.ci_low, times.ci_high);
  // A percentile is at least as high as the lower ones, whose bounds take fewer calls.
  const Bound p90_low = std::max(times.p90_low, Bound(times.ci_low));
  // At a pace, the throughput is the rate that calls as slow as the paced ones could keep.
  const double per_ms = throughput_of(record, times.median, times.mean) * times.median;
  all.insert(
      all.end(),
      {median, calls.of("mean", times.mean, times.mean_low, times.mean_high),
       calls.of("p90", times.p90, p90_low, times.p90_high),
       calls.of("p99", times.p99, std::max(times.p99_low, p90_low), times.p99_high),
       calls.of("throughput", per_ms / times.median, per_ms / median.high, per_ms / median.low)});
  calls.needs_launches = false;
  all.push_back(calls.of("min", times.min, times.min, times.min));
  all.push_back(calls.of("max", times.max, times.max, times.max));
}

}  // namespace

Estimate Estimate::of(std::string_view other, Bound its_value, Bound its_low,
                      Bound its_high) const {
  Estimate estimate = *this;
  estimate.figure = other;
  estimate.value = its_value;
  estimate.low = its_low.value_or(0);
  estimate.high = its_high.value_or(HUGE_VAL);
  return estimate;
}

void add_call_estimates(Estimates& all, const Record& record, const Latency& times) {
  add_times(all, record, times, {});
  if (!record.corrected_ms) return;
  const Speed speed = record.speed.value_or(Speed{});
  const double correction = *record.corrected_ms / times.median;
  all.push_back(Estimate{.samples = times.samples, .launches = times.launches}.of(
      "corrected", record.corrected_ms, speed.corrected_low.value_or(times.ci_low * correction),
      speed.corrected_high.value_or(times.ci_high * correction)));
}

// Such calls have no probes between them, so their corrected median is their median.
void add_call_estimates(Estimates& all, const Record& record, const std::optional<CallTimes>& times,
                        const Estimate& calls) {
  if (times) {
    const std::size_t median = all.size();
    add_times(all, record, *times, calls);
    if (record.corrected_ms) all.emplace_back(Estimate(all[median])).figure = "corrected";
    return;
  }
  for (const char* figure : {"median", "mean", "min", "max", "p90", "p99", "throughput"})
    all.push_back(calls.of(figure, {}, {}, {}));
}

// Calls of several sizes have no typical one, so theirs is that of the whole set.
double throughput_of(const Record& record, double median_ms, std::optional<double> mean_ms) {
  const Json set = record.sections.contains(data_set_section) ? record.sections.at(data_set_section)
                                                              : Json::object();
  if (set.value("sizes", 0) <= 1) return 1e3 * static_cast<double>(record.batch) / median_ms;
  return 1e3 * set.at("samples").get<double>() / set.at("calls").get<double>() /
         mean_ms.value_or(median_ms);
}

std::optional<double> allowed_share(const Limit& limit) {
  if (limit.figure == "p90") return 0.1;
  if (limit.figure == "p99") return 0.01;
  if (limit.figure == "missed") return limit.value > 0 ? limit.value : share_for_none;
  return std::nullopt;
}

}  // namespace infermeter
