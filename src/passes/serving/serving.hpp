#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "measure/spread.hpp"
#include "passes/spec.hpp"

// The pass that serves requests, as a server would: several at once, and arriving at random.
// docs/reference/serving.md defines its fields.
namespace infermeter::serving_pass {

constexpr const char* name = serving_section;

struct ServedLaunch {
  TimedCalls responses;
  double seconds = 0;
  double service_ms = 0;  // A call took this long on average, without its wait.
  double peak_mb = 0;

  INFERMETER_JSON_FIELDS(ServedLaunch, responses, seconds, service_ms, peak_mb)
};

// The launches at one rate are one stretch of time, since each takes over the last one's queue.
struct Observation {
  int concurrency = 1;
  std::optional<double> per_s;
  std::vector<ServedLaunch> launches;
  std::vector<double> ratios;            // Each launch's median response, over its baseline's.
  std::optional<double> too_high_per_s;  // A search found that this rate clearly fails a gate.

  INFERMETER_JSON_FIELDS(Observation, concurrency, per_s, launches, ratios, too_high_per_s)
};

struct Serving {
  int concurrency = 1;
  std::optional<double> offered_per_s;  // Without a rate, every copy is always busy.
  double completed_per_s = 0;
  bool sustained = true;
  CallTimes response_ms;
  std::int64_t requests = 0;
  double service_ms = 0;
  double utilisation = 1;
  // The copies can answer this many, if their calls stay as fast as they were.
  double capacity_per_s = 0;
  double capacity_low = 0;
  double capacity_high = 0;
  std::optional<double> too_high_per_s;
  double peak_memory_mb = 0;
  std::optional<Comparison> versus_baseline;

  INFERMETER_JSON_FIELDS(Serving, concurrency, offered_per_s, completed_per_s, sustained,
                         response_ms, requests, service_ms, utilisation, capacity_per_s,
                         capacity_low, capacity_high, too_high_per_s, peak_memory_mb,
                         versus_baseline)
};

Serving serving_of(const Observation& seen);
// So many requests bound a p99, and let the queue forget that it began empty.
std::int64_t requests_wanted(const Serving& serving);
// These are the bounds of its response times alone.
Estimates response_estimates(const Serving& serving);

void summarise(const Json& observations, Record& record);
void estimate(Estimates& all, const Record& record, const Record* baseline);
void describe(std::vector<Row>& lines, const Record& record);
PassRow tabulate(const Record& record);

}  // namespace infermeter::serving_pass
