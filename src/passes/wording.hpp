#pragma once

#include <optional>
#include <string>

#include <fmt/format.h>

#include "base/text.hpp"
#include "base/units.hpp"
#include "record/quantities.hpp"

// These word the figures that several passes show.
namespace infermeter {

using Format = std::string (*)(double);

inline std::string or_dash(const std::optional<double>& value, Format format) {
  return value ? format(*value) : "-";
}

inline std::string span_of(const std::optional<double>& low, const std::optional<double>& high,
                           Format format) {
  return low && high ? fmt::format("{} to {}", format(*low), format(*high)) : "unknown";
}

inline std::string format_ratio(double ratio) { return fmt::format("{:.3f}", ratio); }
inline std::string format_celsius(double celsius) { return fmt::format("{:.0f} °C", celsius); }

// A row's last three cells: its ratio to the baseline, that ratio's interval, and the verdict.
inline void add_verdict(Row& cells, const std::optional<Comparison>& versus, const char* without) {
  const Row added =
      versus ? Row{format_ratio(versus->ratio),
                   span_of(versus->ci_low, versus->ci_high, format_ratio), versus->verdict}
             : Row{"-", "-", without};
  cells.insert(cells.end(), added.begin(), added.end());
}

}  // namespace infermeter
