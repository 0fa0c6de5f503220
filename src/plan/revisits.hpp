#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "record/record.hpp"

// Which points of a sweep deserve another visit: those whose place in its ranking is most in doubt.
namespace infermeter {

// All that a point's place depends on.
struct Place {
  std::string scale;  // Points are ranked against those that share this.
  double level = 0;   // This and the next two are logarithms.
  double probe = 0;
  double disagreement = 0;  // The point's own rounds or visits differ by this much.
  double memory_probe_ms = 0;
};

// A point that failed has none.
std::optional<Place> place_of(const Record& record);

// Returns how many neighbours each point may be on the wrong side of.
std::vector<double> doubts_of(std::span<const std::optional<Place>> places);

}  // namespace infermeter
