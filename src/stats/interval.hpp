#pragma once

#include <span>

namespace infermeter::stats {

// An estimate with its 95% interval.
struct Interval {
  double estimate = 0;
  double low = 0;
  double high = 0;

  double relative_half_width() const { return (high - low) / 2 / estimate; }
};

// Both take at least two positive, independent values. Below six values no ranks reach 95%, and
// the interval is Student's, on logarithms.

// The median, between two order statistics: this holds for any distribution.
Interval median_interval(std::span<const double> levels);

// The Hodges-Lehmann centre of the logarithms, with Wilcoxon's interval. It is narrower than the
// median's, and holds because paired log-ratios scatter symmetrically.
Interval ratio_interval(std::span<const double> ratios);

// The median of values of either sign. Below six, the interval is Student's.
Interval signed_median_interval(std::span<const double> values);

// The mean, for what adds up. The interval is Student's, on logarithms, for any number of values.
Interval mean_interval(std::span<const double> values);
// The half-width of Student's interval, for values of either sign.
double margin_of_mean(std::span<const double> values);

}  // namespace infermeter::stats
