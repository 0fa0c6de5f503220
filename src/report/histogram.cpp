#include <algorithm>
#include <array>
#include <cmath>

#include <fmt/core.h>

#include "base/units.hpp"
#include "report/table.hpp"
#include "report/terminal.hpp"
#include "stats/descriptive.hpp"

namespace infermeter {
namespace {

struct Bins {
  double low = 0;
  double width = 0;
  std::vector<int> counts;
};

Bins bin(const std::vector<double>& samples, int count) {
  const auto [low, highest] = std::ranges::minmax(samples);
  const double upper = stats::quantile(samples, 0.75);
  const double fence = std::max(upper + 3 * (upper - stats::quantile(samples, 0.25)),
                                stats::quantile(samples, 0.95));
  // A bin is no finer than a label of three digits can tell apart.
  const double finest = std::pow(10, std::floor(std::log10(std::max(fence, 1e-6))) - 2);
  Bins bins{low, std::max((std::min(highest, fence) - low) / count, finest)};
  for (const double sample : samples) {
    const auto at = static_cast<std::size_t>(std::min((sample - low) / bins.width, count - 1.0));
    bins.counts.resize(std::max(bins.counts.size(), at + 1));
    ++bins.counts[at];
  }
  return bins;
}

// Returns from 1 to `steps` for any count above zero.
int scaled(int count, const Bins& bins, int steps) {
  return static_cast<int>(
      std::ceil(static_cast<double>(count) / std::ranges::max(bins.counts) * steps));
}

}  // namespace

std::string format_histogram(const std::vector<double>& samples_ms) {
  if (samples_ms.empty()) return "";
  const Bins bins = bin(samples_ms, 8);
  std::vector<Row> rows;
  for (const int count : bins.counts) {
    std::string bar;
    for (int i = 0; i < scaled(count, bins, 40); ++i) bar += "█";
    const double from = bins.low + bins.width * static_cast<double>(rows.size());
    const bool last = rows.size() + 1 == bins.counts.size();
    rows.push_back({(last ? "≥ " : "") + format_ms(from), fmt::format("{}", count), bar});
  }
  return format_table(rows, "rr", "  ");
}

std::string format_sparkline(const std::vector<double>& samples_ms) {
  if (samples_ms.empty()) return "";
  constexpr std::array blocks{" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  const Bins bins = bin(samples_ms, 10);
  std::string line;
  for (const int count : bins.counts) line += blocks.at(scaled(count, bins, 8));
  return line;
}

}  // namespace infermeter
