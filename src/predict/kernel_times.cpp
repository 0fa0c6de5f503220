#include "predict/kernel_times.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "base/lists.hpp"
#include "stats/descriptive.hpp"

namespace infermeter::predict {
namespace {

// No kernel takes less, whatever a profiler's rounding leaves of it.
constexpr double least_kernel_ms = 5e-5;

// A profiler adds time to each event, or with a negative cost misses some.
struct Overheads {
  double event_ms = 0;
  double call_ms = 0;
};

struct Totals {
  double profiled_ms = 0;
  double events = 0;
  double clean_ms = 0;
};

Totals totals_of(const Sample& sample) {
  return {std::reduce(sample.kernel_ms.begin(), sample.kernel_ms.end(), least_kernel_ms),
          std::reduce(sample.events.begin(), sample.events.end()), sample.fastest_ms};
}

// Tells how unevenly the profiles' sums follow the clean calls, once those overheads are off.
double unevenness(const std::vector<Totals>& all, const Overheads& overheads) {
  const auto logs = transformed(all, [&](const Totals& one) {
    const double kernels_ms =
        std::max(one.profiled_ms - overheads.event_ms * one.events, one.profiled_ms / 20);
    return std::log((kernels_ms + overheads.call_ms) / one.clean_ms);
  });
  const double centre = stats::median(logs);
  return stats::mean(transformed(logs, [&](double value) { return std::fabs(value - centre); }));
}

// The smallest networks are nearly all overhead and the largest have none, which tells it apart.
Overheads overheads_of(const std::vector<Sample>& samples) {
  const std::vector<Totals> all = transformed(samples, totals_of);
  double most_event_ms = HUGE_VAL;
  for (const Totals& one : all)
    most_event_ms = std::min(most_event_ms, std::max(one.profiled_ms, one.clean_ms) / one.events);
  const double most_call_ms = std::ranges::min(all, {}, &Totals::clean_ms).clean_ms / 2;
  constexpr int steps = 16;
  std::vector<Overheads> candidates;
  for (int event = -steps; event <= 2 * steps; ++event) {
    for (int call = 1; call <= steps; call *= 2)
      candidates.push_back({most_event_ms * event / steps, most_call_ms * call / steps});
  }
  const auto scores =
      transformed(candidates, [&](const Overheads& each) { return unevenness(all, each); });
  return candidates[std::ranges::min_element(scores) - scores.begin()];
}

// A large network slows the reference that follows it, so the unit of the ratios rises a little
// with their size. The measured medians show by how much, and what the machine's usual speed is.
std::vector<double> usual_latencies(const std::vector<const Sample*>& samples) {
  const auto sizes = stats::logarithms(transformed(samples, &Sample::speed_ratio));
  auto units = stats::logarithms(transformed(
      samples, [](const Sample* sample) { return sample->median_ms / sample->speed_ratio; }));
  const double mean_size = stats::mean(sizes);
  double covariance = 0;
  double variance = 0;
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    covariance += (sizes[i] - mean_size) * units[i];
    variance += (sizes[i] - mean_size) * (sizes[i] - mean_size);
  }
  const double slope = variance > 0 ? covariance / variance : 0;
  for (std::size_t i = 0; i < sizes.size(); ++i) units[i] -= slope * sizes[i];
  const double usual_unit = stats::median(units);
  return transformed(sizes,
                     [&](double size) { return std::exp(size + usual_unit + slope * size); });
}

// A visit whose reference failed has a ratio in other units.
std::vector<double> latencies_of(const std::vector<Sample>& samples) {
  std::map<bool, std::vector<const Sample*>> by_unit;
  for (const Sample& sample : samples) by_unit[sample.is_by_reference].push_back(&sample);
  std::vector<double> all(samples.size());
  for (const auto& [unit, own] : by_unit) {
    const std::vector<double> ms = usual_latencies(own);
    for (std::size_t i = 0; i < own.size(); ++i) all[own[i] - samples.data()] = ms[i];
  }
  return all;
}

// The unit is always the same work, so its quickest times show the machine when it is undisturbed.
double calm_share_of(const std::vector<Sample>& samples, const std::vector<double>& usual_ms) {
  constexpr double calmest_visits = 0.02;
  std::map<bool, std::vector<double>> units_ms;
  for (const Sample& sample : samples) units_ms[sample.is_by_reference].push_back(sample.unit_ms);
  std::map<bool, double> calm_unit_ms;
  for (const auto& [unit, all] : units_ms)
    calm_unit_ms[unit] = stats::quantile(all, calmest_visits);
  std::vector<double> shares(samples.size());
  for (std::size_t i = 0; i < samples.size(); ++i)
    shares[i] = samples[i].speed_ratio * calm_unit_ms[samples[i].is_by_reference] / usual_ms[i];
  return std::min(stats::median(shares), 1.0);
}

// An event costs more where the network has emptied the caches, or the machine was slow. What the
// profile has beyond the clean call tells that, but no event costs more than the quickest kernel.
double event_ms_in(const Sample& sample, const Overheads& usual) {
  const Totals totals = totals_of(sample);
  double own_ms = (totals.profiled_ms + usual.call_ms - totals.clean_ms) / totals.events;
  for (std::size_t i = 0; i < sample.kernel_ms.size(); ++i)
    own_ms = std::min(own_ms, sample.kernel_ms[i] / sample.events[i]);
  return std::max(own_ms, usual.event_ms);
}

}  // namespace

KernelTimes clean_times(const std::vector<Sample>& samples) {
  const Overheads overheads = overheads_of(samples);
  KernelTimes times{overheads.call_ms, latencies_of(samples)};
  times.calm_share = calm_share_of(samples, times.latency_ms);
  for (const Sample& sample : samples) {
    const double latency_ms = times.latency_ms[times.kernel_ms.size()];
    const double event_ms = event_ms_in(sample, overheads);
    std::vector<double>& ms = times.kernel_ms.emplace_back();
    for (std::size_t i = 0; i < sample.kernel_ms.size(); ++i)
      ms.push_back(std::max(sample.kernel_ms[i] - event_ms * sample.events[i], least_kernel_ms));
    const double scale =
        std::max(latency_ms - times.call_ms, latency_ms / 2) / std::reduce(ms.begin(), ms.end());
    for (double& each : ms) each *= scale;
  }
  return times;
}

}  // namespace infermeter::predict
