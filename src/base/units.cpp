#include "base/units.hpp"

#include <algorithm>
#include <cmath>
#include <initializer_list>
#include <map>

#include "base/error.hpp"
#include "base/text.hpp"

namespace infermeter {
namespace {

// `units` rise by factors of 1000 from the unit of `value`.
std::string format_scaled(double value, std::initializer_list<std::string_view> units) {
  const auto* unit = units.begin();
  for (; std::fabs(value) >= 999.5 && unit + 1 != units.end(); ++unit) value /= 1000;
  const bool whole = unit == units.begin() && value == std::floor(value);
  const int decimals = whole || std::fabs(value) >= 99.95 ? 0 : std::fabs(value) >= 9.995 ? 1 : 2;
  return trimmed(fmt::format("{:.{}f} {}", value, decimals, *unit));
}

}  // namespace

Duration parse_duration(std::string_view text) {
  static const std::map<std::string, double> seconds_per_unit{
      {"us", 1e-6}, {"µs", 1e-6}, {"ms", 1e-3}, {"", 1},     {"s", 1},
      {"sec", 1},   {"m", 60},    {"min", 60},  {"h", 3600},
  };
  const std::size_t unit_start = text.find_last_of("0123456789.") + 1;
  const auto number = parse_number(trimmed(text.substr(0, unit_start)));
  const auto unit = seconds_per_unit.find(lower_case(trimmed(text.substr(unit_start))));
  if (!number || unit == seconds_per_unit.end()) {
    throw BadInput("'{}' is not a duration like 500ms, 3s or 2m", text);
  }
  const double seconds = *number * unit->second;
  if (seconds < 1e-6 || seconds > 7 * 24 * 3600) {
    throw BadInput("'{}' is not between a microsecond and a week", text);
  }
  return from_seconds(seconds);
}

double parse_fraction(std::string_view text) {
  std::string digits = trimmed(text);
  const bool percent = digits.ends_with('%');
  if (percent) digits.pop_back();
  const auto number = parse_number(trimmed(digits));
  if (!number || !std::isfinite(*number) || *number < 0) {
    throw BadInput("'{}' is not a fraction like 2% or 0.02", text);
  }
  if (!percent && *number >= 1) throw BadInput("'{0}' is ambiguous: write {0}% for percent", text);
  return percent ? *number / 100 : *number;
}

std::string format_ms(double ms) { return format_scaled(ms * 1e6, {"ns", "µs", "ms", "s"}); }
std::string format_duration(Duration duration) { return format_ms(to_ms(duration)); }

std::string format_bytes(double bytes) {
  return format_scaled(bytes, {"B", "kB", "MB", "GB", "TB", "PB", "EB"});
}

std::string format_count(double count) {
  if (count > 0 && count < 1) return fmt::format("{:.3g}", count);
  return format_scaled(count, {"", "k", "M", "G", "T", "P"});
}

std::string format_percent(double fraction) {
  const double size = std::fabs(fraction);
  return fmt::format("{:.{}f}%", fraction * 100, size >= 0.1 ? 0 : size >= 0.001 ? 1 : 2);
}

}  // namespace infermeter
