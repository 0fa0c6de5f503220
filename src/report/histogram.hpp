#pragma once

#include <string>
#include <vector>

namespace infermeter {

// One bar a line. The far tail shares the last line, so that one slow call cannot flatten the rest.
std::string format_histogram(const std::vector<double>& samples_ms);

// The same in one short line of block characters.
std::string format_sparkline(const std::vector<double>& samples_ms);

}  // namespace infermeter
