#pragma once

#include <optional>
#include <string>
#include <vector>

#include "record/record.hpp"

// A machine changes more slowly than a run lasts, so only earlier measurements can tell how far.
namespace infermeter {

// This is what a history keeps of one measurement.
struct PastLevel {
  std::string point;
  std::string started_at;
  double median_ms = 0;
  std::optional<double> ratio;
  std::optional<double> probe_ms;
  std::optional<double> memory_probe_ms;
};

// What is known of a machine. The default is that of a machine without a history.
struct History {
  int moments = 0;
  double span_s = 0;
  double margin =
      0;  // A median is seldom further than this from its long-run value, as a logarithm.
  // A latency over its `Speed::ratio` mostly lies between these two.
  std::optional<double> low_scale_ms;
  std::optional<double> high_scale_ms;
  std::optional<double> usual_probe_ms;
  std::optional<double> usual_memory_probe_ms;
  std::vector<PastLevel> repeats;  // These are the earlier measurements of one point.
};

// Sets all but the last three members.
History history_of(const std::vector<PastLevel>& levels);

// Each key narrows the one before. The first is `Speed::machine`.
std::string machine_key(const Record& record);
// Tags may stand for a change to the machine, which a shared scale would cancel as drift.
std::string scale_key(const Record& record);
std::string point_key(const Record& record);

// Puts `corrected_ms` on the machine's usual scale, and widens the latency's bounds by how far the
// machine wanders. It is done once to a record, and does nothing to one without `speed`.
void apply_history(Record& record, const History& history);

}  // namespace infermeter
