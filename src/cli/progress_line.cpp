#include "cli/progress_line.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include <fmt/core.h>

#include "base/files.hpp"
#include "base/text.hpp"

namespace infermeter::cli {
namespace {
constexpr const char* erase_line = "\r\x1b[K";
}

ProgressLine::ProgressLine()
    : visible_(isatty(STDERR_FILENO) == 1 && environment_variable("TERM") != "dumb") {}

ProgressLine::~ProgressLine() {
  if (visible_) std::fputs(erase_line, stderr);
}

void ProgressLine::show(double fraction_done, const std::string& text) const {
  if (!visible_) return;
  constexpr int width = 20;
  const auto filled = static_cast<int>(std::min(fraction_done, 1.0) * width);
  // Short enough for 80 columns, since a line that wraps cannot be erased.
  fmt::print(stderr, "{}[{:<{}}] {:.55}", erase_line, std::string(filled, '#'), width,
             one_line(text));
}

}  // namespace infermeter::cli
