#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/clock.hpp"

namespace infermeter {

// Reads "500ms", "3s", "2m" or "1h", up to a week. A bare number is seconds.
Duration parse_duration(std::string_view text);
// Reads "1%" or "0.01". A bare number of 1 or more is refused, since it could mean either.
double parse_fraction(std::string_view text);

// Reads "500MB" or "1.5 GiB". A megabyte is 10^6 bytes.
double parse_bytes(std::string_view text);

// Reads "30hz", "30fps", or the time between frames as "200ms".
Duration parse_pace(std::string_view text);
// Reads "200/s", "200hz" or "200", from one request in ten seconds to a million in one.
double parse_rate(std::string_view text);
// These read "4.2" or "4200 mW", and "12.5 J" or "3 mWh". Other text gives nothing.
std::optional<double> parse_watts(std::string_view text);
std::optional<double> parse_joules(std::string_view text);

// These give three significant digits in a unit that suits: "1.62 ms", "46.8 MB", "2.5%".
std::string format_ms(double ms);
std::string format_duration(Duration duration);
std::string format_bytes(double bytes);
std::string format_mj(double mj);
std::string format_watts(double watts);
std::string format_mhz(double mhz);
std::string format_count(double count);
std::string format_percent(double fraction);
// A share that may lie near the whole gets two decimals: "76.13%".
std::string format_score(double fraction);
// Formats a wait roughly: "40 s", "12 min", "1 h 05 min".
std::string format_time_span(Duration span);

}  // namespace infermeter
