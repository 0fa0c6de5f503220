#pragma once

#include <span>
#include <string_view>

namespace infermeter::stats {

// This is an estimate with its 95% interval.
struct Interval {
  double estimate = 0;
  double low = 0;
  double high = 0;

  double relative_half_width() const { return (high - low) / 2 / estimate; }
};

// An interval may miss on each side with this chance.
constexpr double usual_tail = 0.025;
// A look before the last one must be this sure, so that all looks together hardly add to the chance
// of a wrong verdict. This is Haybittle and Peto's boundary.
constexpr double interim_tail = 0.0005;

// The next two functions take at least two positive, independent values. With too few for ranks to
// reach the tail, which is below six for the usual one, the interval is Student's, on logarithms.

// Bounds the median by two order statistics, which holds for any distribution.
Interval median_interval(std::span<const double> levels, double tail = usual_tail);

// Returns the Hodges-Lehmann centre of the logarithms, with Wilcoxon's interval. It is narrower
// than the median's, and holds because paired log-ratios scatter symmetrically.
Interval ratio_interval(std::span<const double> ratios, double tail = usual_tail);

// Returns the median of values of either sign. Below six, the interval is Student's.
Interval signed_median_interval(std::span<const double> values);

// The mean suits what adds up. Its interval is Student's, on logarithms, for any number of values.
Interval mean_interval(std::span<const double> values);
// Returns the half-width of Student's interval, for values of either sign.
double margin_of_mean(std::span<const double> values, double tail = usual_tail);

// Returns a size that about 95% of normal departures stay within, or 0 if there are none. A few
// large ones do not raise it.
double margin_of_departures(std::span<const double> departures);

// Returns "same", "slower", "faster" or "unsure".
std::string_view verdict(const Interval& ratio, double tolerance);

// A later result takes precedence over an earlier one.
enum class GateResult { passed, undecided, failed };

}  // namespace infermeter::stats
