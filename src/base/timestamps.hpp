#pragma once

#include <chrono>
#include <ctime>
#include <string>

// Records keep times as UTC in ISO 8601, whose text sorts in the order of time.
namespace infermeter {

std::string utc_text(std::time_t time);
std::string utc_now();
std::chrono::seconds time_between(const std::string& earlier, const std::string& later);

struct Period {
  std::string first;
  std::string last;
};

// Reads a day (2026-03-14), a minute or a second of one (2026-03-14T09:30), or the moment that long
// ago (7d, 2h). Throws BadInput.
Period parse_period(const std::string& text);

}  // namespace infermeter
