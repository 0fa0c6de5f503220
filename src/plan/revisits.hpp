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

// Returns, for each point, the share of the others on its scale that it may be on the wrong side
// of.
std::vector<double> doubts_of(std::span<const std::optional<Place>> places);

// Returns the share of some points that is to be revisited next, after they were chosen from so
// often. It is 0 at the end.
double share_to_revisit(std::size_t passes_made, bool has_reference);

}  // namespace infermeter
