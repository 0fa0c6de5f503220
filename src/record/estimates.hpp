#pragma once

#include <cmath>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "record/record.hpp"

namespace infermeter {

// How a model was called while its latency was measured.
enum class Regime { tight, paced, sustained };

// A figure with its 95% bounds. A bound that the calls cannot give is as wide as can be.
struct Estimate {
  Regime regime = Regime::tight;
  std::optional<double> value;
  double low = 0;
  double high = HUGE_VAL;
  std::int64_t samples = 0;
  int launches = 0;

  bool holds(double limit) const { return low <= limit && limit < high; }
};

// A figure of the calls' times, in each regime that the record has it for. The figures are those
// of a Limit: median, mean, min, max, p90, p99, throughput, missed and slowdown.
std::vector<Estimate> estimates_of(const Record& record, std::string_view figure);

// The share of calls that a limit on a tail allows to be slow. Other limits have none.
std::optional<double> allowed_share(const Limit& limit);

}  // namespace infermeter
