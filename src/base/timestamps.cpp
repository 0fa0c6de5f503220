#include "base/timestamps.hpp"

#include <ctime>
#include <map>

#include <fmt/chrono.h>

#include "base/error.hpp"
#include "base/text.hpp"

namespace infermeter {

std::string utc_text(std::time_t time) { return fmt::format("{:%FT%TZ}", fmt::gmtime(time)); }

std::string utc_now() { return utc_text(std::time(nullptr)); }

std::chrono::seconds time_between(const std::string& earlier, const std::string& later) {
  const auto time_of = [](const std::string& text) {
    std::tm parts{};
    strptime(text.c_str(), "%FT%TZ", &parts);
    return timegm(&parts);
  };
  return std::chrono::seconds(time_of(later) - time_of(earlier));
}

Period parse_period(const std::string& text) {
  static const std::map<char, double> units{{'m', 60}, {'h', 3600}, {'d', 86'400}, {'w', 604'800}};
  std::string given = lower_case(trimmed(text));
  if (!given.empty() && units.contains(given.back())) {
    const double count = parse_number(given.substr(0, given.size() - 1)).value_or(-1);
    if (count >= 0 && count < 10'000) {
      const std::string moment =
          utc_text(std::time(nullptr) - static_cast<std::time_t>(count * units.at(given.back())));
      return {moment, moment};
    }
  }
  if (given.ends_with('z')) given.pop_back();
  if (const auto at = given.find('t'); at != std::string::npos) given[at] = ' ';
  for (const auto& [form, seconds] : {std::pair{"%F", 86'400}, {"%F %R", 60}, {"%F %T", 1}}) {
    std::tm parts{};
    const char* rest = strptime(given.c_str(), form, &parts);
    const int day = parts.tm_mday;
    const std::time_t start = timegm(&parts);
    // timegm would turn the 30th of February into a day of March.
    if (rest != nullptr && *rest == '\0' && parts.tm_mday == day && parts.tm_year >= 70) {
      return {utc_text(start), utc_text(start + seconds - 1)};
    }
  }
  throw BadInput(
      "'{}' is not a date like 2026-03-14, a time in UTC like 2026-03-14T09:30, or an age "
      "like 7d",
      text);
}

}  // namespace infermeter
