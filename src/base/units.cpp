#include "base/units.hpp"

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

// Returns the number, times the worth of the unit after it.
std::optional<double> parse_quantity(std::string_view text,
                                     const std::map<std::string, double>& units) {
  const std::size_t unit_start = text.find_last_of("0123456789.") + 1;
  const auto number = parse_number(trimmed(text.substr(0, unit_start)));
  const auto unit = units.find(lower_case(trimmed(text.substr(unit_start))));
  return number && unit != units.end() ? std::optional(*number * unit->second) : std::nullopt;
}

}  // namespace

double parse_bytes(std::string_view text) {
  static const std::map<std::string, double> bytes_per_unit{
      {"b", 1},        {"kb", 1e3},     {"mb", 1e6},    {"gb", 1e9},
      {"kib", 0x1p10}, {"mib", 0x1p20}, {"gib", 0x1p30}};
  const double bytes = parse_quantity(text, bytes_per_unit).value_or(0);
  if (bytes <= 0) throw BadInput("'{}' is not a size like 500MB or 2GiB", text);
  return bytes;
}

Duration parse_duration(std::string_view text) {
  static const std::map<std::string, double> seconds_per_unit{
      {"us", 1e-6}, {"µs", 1e-6}, {"ms", 1e-3}, {"", 1},     {"s", 1},
      {"sec", 1},   {"m", 60},    {"min", 60},  {"h", 3600},
  };
  const auto parsed = parse_quantity(text, seconds_per_unit);
  if (!parsed) throw BadInput("'{}' is not a duration like 500ms, 3s or 2m", text);
  const double seconds = *parsed;
  if (seconds < 1e-6 || seconds > 7 * 24 * 3600) {
    throw BadInput("'{}' is not between a microsecond and a week", text);
  }
  return from_seconds(seconds);
}

Duration parse_pace(std::string_view text) {
  const auto rate = parse_quantity(text, {{"hz", 1}, {"khz", 1e3}, {"fps", 1}, {"/s", 1}});
  const auto gap = parse_quantity(
      text,
      {{"us", 1e-6}, {"µs", 1e-6}, {"ms", 1e-3}, {"s", 1}, {"sec", 1}, {"m", 60}, {"min", 60}});
  if (!rate && !gap) throw BadInput("'{}' is not a rate like 30hz or a time like 200ms", text);
  const double seconds = rate ? 1 / *rate : *gap;
  if (!(seconds >= 1e-4 && seconds <= 60))
    throw BadInput("'{}' is not between 10 kHz and one frame a minute", text);
  return from_seconds(seconds);
}

double parse_rate(std::string_view text) {
  const auto rate = parse_quantity(
      text,
      {{"", 1}, {"/s", 1}, {"hz", 1}, {"qps", 1}, {"fps", 1}, {"k/s", 1e3}, {"/min", 1.0 / 60}});
  if (!rate) throw BadInput("'{}' is not a rate like 200/s, or max", text);
  if (!(*rate >= 0.1 && *rate <= 1e6))
    throw BadInput("'{}' is not between 0.1/s and a million", text);
  return *rate;
}

std::optional<double> parse_watts(std::string_view text) {
  return parse_quantity(text,
                        {{"uw", 1e-6}, {"µw", 1e-6}, {"mw", 1e-3}, {"", 1}, {"w", 1}, {"kw", 1e3}});
}

std::optional<double> parse_joules(std::string_view text) {
  return parse_quantity(text, {{"uj", 1e-6},
                               {"µj", 1e-6},
                               {"mj", 1e-3},
                               {"j", 1},
                               {"mwh", 3.6},
                               {"wh", 3600},
                               {"kwh", 3.6e6}});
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
std::string format_mhz(double mhz) { return fmt::format("{:.0f} MHz", mhz); }
std::string format_duration(Duration duration) { return format_ms(to_ms(duration)); }

std::string format_mj(double mj) { return format_scaled(mj * 1e6, {"nJ", "µJ", "mJ", "J", "kJ"}); }
std::string format_watts(double watts) { return format_scaled(watts * 1e3, {"mW", "W", "kW"}); }

std::string format_bytes(double bytes) {
  return format_scaled(bytes, {"B", "kB", "MB", "GB", "TB", "PB", "EB"});
}

std::string format_count(double count) {
  if (count > 0 && count < 1) return fmt::format("{:.3g}", count);
  return format_scaled(count, {"", "k", "M", "G", "T", "P"});
}

std::string format_time_span(Duration span) {
  const auto seconds = std::chrono::ceil<std::chrono::seconds>(span).count();
  const auto minutes = (seconds + 30) / 60;
  if (seconds < 100) return fmt::format("{} s", seconds);
  if (span >= std::chrono::days(2))
    return fmt::format("{} days", std::chrono::round<std::chrono::days>(span).count());
  return minutes < 60 ? fmt::format("{} min", minutes)
                      : fmt::format("{} h {:02} min", minutes / 60, minutes % 60);
}

std::string format_score(double fraction) { return fmt::format("{:.2f}%", fraction * 100); }

std::string format_percent(double fraction) {
  const double size = std::fabs(fraction);
  return fmt::format("{:.{}f}%", fraction * 100, size >= 0.1 ? 0 : size >= 0.001 ? 1 : 2);
}

}  // namespace infermeter
