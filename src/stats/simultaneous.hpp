#pragma once

#include <vector>

namespace infermeter::stats {

// A few measurements of one quantity, among others whose noise is alike where their sizes are.
struct Repeats {
  std::vector<double> values;  // There are at least two, and as many for every quantity.
  double size = 0;
};

// Returns a margin for each quantity's median, so that all hold together with a chance of 95%. A
// few values tell their own scatter badly, so each borrows that of the nearest in size.
std::vector<double> simultaneous_margins(const std::vector<Repeats>& quantities);

}  // namespace infermeter::stats
