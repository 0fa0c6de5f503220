#include <cmath>

#include "base/lists.hpp"
#include "passes/serving/serving.hpp"
#include "passes/wording.hpp"
#include "stats/tail.hpp"

namespace infermeter::serving_pass {
namespace {

// The peak depends a little on how the threads' allocations happen to interleave.
constexpr double scatter_of_memory = 0.02;

// A queue that begins empty is still too short until it has had about so many requests. This is
// five times the relaxation time of a queue whose calls are equal.
double requests_to_settle(const Serving& serving) {
  if (!serving.offered_per_s) return 0;
  return serving.sustained ? 2.5 / std::pow(1 - std::sqrt(serving.utilisation), 2) : HUGE_VAL;
}

bool has_settled(const Serving& serving) {
  return static_cast<double>(serving.requests) >= requests_to_settle(serving);
}

void add_responses(Serving& serving, const std::vector<ServedLaunch>& launches) {
  CallTimes& times = serving.response_ms;
  const std::vector<TimedCalls> units = transformed(launches, &ServedLaunch::responses);
  // A launch is too short for its own median to be like the whole's.
  times.median = stats::median(set_spread(times, units).samples_ms);
  times.launches = static_cast<int>(launches.size());
  if (units.size() >= 2) {
    const stats::Interval level =
        stats::median_interval(transformed(units, [](const TimedCalls& unit) {
          return std::max(stats::median(unit.samples_ms), to_ms(Duration(1)));
        }));
    times.ci_low = std::clamp(level.low, times.min.value(), times.median);
    times.ci_high = std::max(level.high, times.median);
  }
  if (!has_settled(serving))
    times.ci_high = times.mean_high = times.p90_high = times.p99_high = std::nullopt;
}

void diagnose_serving(Record& record, const Serving& serving) {
  if (!serving.sustained) {
    warn(record.warnings, "not_sustained",
         "{}/s is more than the {}/s that can be served, so the queue grows without end, and "
         "response times with it. "
         "Lower the rate, or raise --concurrency or --threads.",
         format_count(serving.offered_per_s.value()), format_count(serving.capacity_per_s));
  } else if (!has_settled(serving)) {
    warn(record.warnings, "queue_not_settled",
         "At {} of its capacity a queue takes more than these {} requests to reach its usual "
         "length, so response times "
         "may be longer. Raise --budget.",
         format_percent(serving.utilisation), serving.requests);
  }
  if (record.device == "cpu" &&
      record.threads * serving.concurrency > record.platform.usable_cores() &&
      serving.concurrency > 1) {
    warn(record.warnings, "oversubscribed",
         "{} copies with {} threads in all share {} usable cores. Try a lower --concurrency.",
         serving.concurrency, record.threads * serving.concurrency, record.platform.usable_cores());
  }
  if (!serving.response_ms.p90) record.missing["serving.response_ms.p90"] = "it needs 20 requests";
  if (!serving.response_ms.p99) record.missing["serving.response_ms.p99"] = "it needs 200 requests";
  if (!serving.offered_per_s) record.missing["serving.offered_per_s"] = "no --rate was given";
}

std::string format_rate(double per_s) { return format_count(per_s) + "/s"; }

}  // namespace

Serving serving_of(const Observation& seen) {
  Serving serving{seen.concurrency, seen.per_s};
  double seconds = 0;
  double busy_ms = 0;
  for (const ServedLaunch& launch : seen.launches) {
    serving.requests += launch.responses.calls;
    seconds += launch.seconds;
    busy_ms += launch.service_ms * static_cast<double>(launch.responses.calls);
  }
  serving.too_high_per_s = seen.too_high_per_s;
  serving.peak_memory_mb = stats::median(transformed(seen.launches, &ServedLaunch::peak_mb));
  const auto requests = static_cast<double>(serving.requests);
  serving.completed_per_s = requests / seconds;
  serving.service_ms = busy_ms / requests;
  const double at_one_ms = 1e3 * seen.concurrency;
  serving.capacity_per_s = serving.capacity_low = serving.capacity_high =
      at_one_ms / serving.service_ms;
  if (seen.launches.size() >= 2) {
    const stats::Interval service =
        stats::mean_interval(transformed(seen.launches, &ServedLaunch::service_ms));
    serving.capacity_low = std::min(serving.capacity_per_s, at_one_ms / service.high);
    serving.capacity_high = std::max(serving.capacity_per_s, at_one_ms / service.low);
  }
  // A short run's queue may be long or short by chance, while the calls' own times tell its fate.
  if (seen.per_s) serving.utilisation = *seen.per_s / serving.capacity_per_s;
  serving.sustained = !seen.per_s || serving.utilisation < 1;
  add_responses(serving, seen.launches);
  return serving;
}

std::int64_t requests_wanted(const Serving& serving) {
  constexpr double most = 1e9;
  return std::max(stats::calls_to_bound(0.01) + 50,
                  static_cast<std::int64_t>(std::min(4 * requests_to_settle(serving), most)));
}

Estimates response_estimates(const Serving& serving) {
  Estimates all;
  add_call_estimates(all, Record{}, serving.response_ms,
                     {.is_paced = true,
                      .words = serving.offered_per_s ? "at its rate, " : "at its concurrency, "});
  std::erase_if(all, [](const Estimate& each) {
    return each.figure == "throughput" || each.figure == "min";
  });
  constexpr double endless_ms = 1e12;
  for (Estimate& estimate : all) {
    if (serving.sustained) continue;
    estimate.words = "its rate is not sustained, so its responses get ever slower; so far ";
    estimate.value = estimate.value.value_or(serving.response_ms.max);
    estimate.high = HUGE_VAL;
    if (serving.offered_per_s > serving.capacity_high) estimate.low = endless_ms;
  }
  return all;
}

void summarise(const Json& observations, Record& record) {
  const Observation seen = observations.back();
  Serving serving = serving_of(seen);
  if (seen.ratios.size() == seen.launches.size())
    serving.versus_baseline =
        comparison_of(seen.ratios, serving.response_ms.launches, record.method.tolerance);
  diagnose_serving(record, serving);
  record.sections[name] = serving;
}

// A server's throughput is that of all its copies, and no longer that of one tight loop.
void estimate(Estimates& all, const Record& record, const Record* /*baseline*/) {
  const std::optional<Serving> serving = record.section<Serving>(name);
  if (!serving) return;
  std::erase_if(all, [](const Estimate& each) { return each.figure == "throughput"; });
  const Estimates responses = response_estimates(*serving);
  all.insert(all.end(), responses.begin(), responses.end());
  const Estimate kind{.samples = serving->requests,
                      .launches = serving->response_ms.launches,
                      .is_paced = true,
                      .words = "as a server, "};
  const auto batch = static_cast<double>(record.batch);
  if (record.requested.rate() == "max") {
    // The highest rate lies between one that kept and one that did not. Searches do not take turns,
    // so the machine's wander counts.
    const Speed speed = record.speed.value_or(Speed{});
    const double kept = serving->offered_per_s.value();
    const double high = std::max(kept, serving->too_high_per_s.value_or(serving->capacity_high));
    all.push_back(kind.of("throughput", batch * kept,
                          batch * std::min(kept, serving->capacity_low) / speed.wander_high,
                          batch * high / speed.wander_low));
  } else {
    all.push_back(kind.of("throughput", batch * serving->capacity_per_s,
                          batch * serving->capacity_low, batch * serving->capacity_high));
  }
  if (const double mb = serving->peak_memory_mb; serving->concurrency > 1)
    all.push_back(Estimate{.needs_launches = false, .words = "with its copies, "}.of(
        "memory", mb, mb / (1 + scatter_of_memory), mb * (1 + scatter_of_memory)));
  if (const auto& versus = serving->versus_baseline)
    all.push_back(kind.of("slowdown", versus->ratio, versus->ci_low, versus->ci_high));
}

void describe(std::vector<Row>& lines, const Record& record) {
  const std::optional<Serving> serving = record.section<Serving>(name);
  if (!serving) return;
  const CallTimes& times = serving->response_ms;
  const std::string load =
      !serving->offered_per_s
          ? format_rate(serving->completed_per_s)
          : fmt::format("{} is {}sustained, at {} of a capacity of {}",
                        format_rate(*serving->offered_per_s), serving->sustained ? "" : "NOT ",
                        format_percent(serving->utilisation), format_rate(serving->capacity_per_s));
  lines.push_back(
      {"serving",
       fmt::format("{}; {} at once in {}, {} requests", load, serving->concurrency,
                   format_bytes(std::llround(serving->peak_memory_mb * 1e6)), serving->requests)});
  lines.push_back(
      {"response", fmt::format("median {}, mean {}, p90 {}, p99 {} (95% interval {})",
                               format_ms(times.median), format_ms(times.mean),
                               or_dash(times.p90, format_ms), or_dash(times.p99, format_ms),
                               span_of(times.p99_low, times.p99_high, format_ms))});
}

PassRow tabulate(const Record& record) {
  const Serving serving = record.sections.at(name);
  const CallTimes& times = serving.response_ms;
  return {"As a server",
          {"offered", "completed", "sustained", "busy", "response", "p90", "p99"},
          {or_dash(serving.offered_per_s, format_rate), format_rate(serving.completed_per_s),
           serving.sustained ? "yes" : "NO", format_percent(serving.utilisation),
           format_ms(times.median), or_dash(times.p90, format_ms), or_dash(times.p99, format_ms)},
          true,
          serving.versus_baseline};
}

}  // namespace infermeter::serving_pass
