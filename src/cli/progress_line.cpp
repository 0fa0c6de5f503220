#include "cli/progress_line.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <utility>

#include <fmt/core.h>

#include "base/clock.hpp"
#include "base/system/files.hpp"
#include "base/text.hpp"

namespace infermeter::cli {
namespace {

using namespace std::chrono_literals;

constexpr const char* erase_line = "\r\x1b[K";
constexpr Duration first_log_line = 10s;
constexpr Duration between_log_lines = 1min;

// The lines of one command share this schedule, on which the pauses grow.
bool is_log_line_due() {
  static const Duration start = system_clock().now();
  static Duration due = first_log_line;
  const Duration elapsed = system_clock().now() - start;
  if (elapsed < due) return false;
  due = elapsed + std::min(elapsed, between_log_lines);
  return true;
}

}  // namespace

ProgressLine::ProgressLine()
    : visible_(isatty(STDERR_FILENO) == 1 && environment_variable("TERM") != "dumb") {}

void ProgressLine::erase() const {
  if (std::exchange(is_shown_, false)) std::fputs(erase_line, stderr);
}

void ProgressLine::show(double fraction_done, const std::string& text) const {
  if (!visible_) {
    if (is_log_line_due()) fmt::print(stderr, "progress: {}\n", one_line(text));
    return;
  }
  is_shown_ = true;
  constexpr int width = 20;
  const auto filled = static_cast<int>(std::min(fraction_done, 1.0) * width);
  // Short enough for 80 columns, since a line that wraps cannot be erased.
  fmt::print(stderr, "{}[{:<{}}] {:.55}", erase_line, std::string(filled, '#'), width,
             one_line(text));
}

}  // namespace infermeter::cli
