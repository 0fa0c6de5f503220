#include "report/table.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "base/text.hpp"

namespace infermeter {
namespace {

// Code points: all bytes but UTF-8's continuation bytes.
std::size_t width_of(std::string_view text) {
  return std::ranges::count_if(text, [](unsigned char byte) { return (byte & 0xc0U) != 0x80; });
}

}  // namespace

std::string format_table(const std::vector<Row>& rows, std::string_view alignment,
                         std::string_view indent) {
  std::vector<std::size_t> widths;
  for (const Row& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], width_of(row[i]));
  }
  std::string text;
  for (const Row& row : rows) {
    std::string line(indent);
    for (std::size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - width_of(row[i]), ' ');
      const bool right = i < alignment.size() && alignment[i] == 'r';
      line += (right ? padding + one_line(row[i]) : one_line(row[i]) + padding) + "  ";
    }
    line.erase(line.find_last_not_of(' ') + 1);
    text += line + '\n';
  }
  return text;
}

}  // namespace infermeter
