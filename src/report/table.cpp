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

// Neither markup nor a link, a mention or an emoji can come of it. An underscore within a word, and
// a colon before a digit, mean nothing.
std::string as_markdown_text(const std::string& text) {
  const auto is_in_word = [&](std::size_t i) {
    return i < text.size() && std::isalnum(static_cast<unsigned char>(text[i])) != 0;
  };
  std::string escaped;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const bool is_inner =
        (text[i] == '_' || text[i] == ':') && is_in_word(i - 1) && is_in_word(i + 1);
    if (!is_inner && contains("\\`*_[]<>|&~#@$!:", {&text[i], 1})) escaped += '\\';
    escaped += text[i];
  }
  return one_line(escaped);
}

std::string format_markdown(const std::vector<Row>& rows, std::string_view alignment) {
  std::string text;
  for (const Row& row : rows) {
    Row cells(rows[0].size());
    std::ranges::transform(row, cells.begin(), as_markdown_text);
    text += fmt::format("| {} |\n", join(cells, " | "));
    if (&row != rows.data()) continue;
    for (std::size_t i = 0; i < row.size(); ++i)
      text += i < alignment.size() && alignment[i] == 'r' ? "|--:" : "|---";
    text += "|\n";
  }
  return text;
}

}  // namespace

std::string format_captioned(const std::string& caption, const std::vector<Row>& rows,
                             std::string_view alignment, Markup markup) {
  const std::string gap = caption.empty() ? "" : "\n\n";
  if (markup == Markup::plain) return caption + gap + format_table(rows, alignment);
  return as_markdown_text(caption) + gap + format_markdown(rows, alignment);
}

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
