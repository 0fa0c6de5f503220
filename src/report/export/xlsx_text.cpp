#include <algorithm>

#include <fmt/core.h>

#include "base/text.hpp"
#include "report/export/xlsx_parts.hpp"

namespace infermeter {
namespace {

constexpr std::size_t longest_cell = 32767;
constexpr std::size_t longest_sheet_name = 31;

// XML cannot hold most control characters, and its readers turn a carriage return into a newline.
bool is_unwritable(unsigned char c) { return c < ' ' && c != '\t' && c != '\n'; }

// A reader takes _xHHHH_ for the character with that code (ST_Xstring in ECMA-376). The last
// underscore may be the first of an escape that follows.
bool starts_like_escape(std::string_view text) {
  const auto is_hex = [](unsigned char c) { return std::isxdigit(c) != 0; };
  return text.size() > 6 && text.starts_with("_x") &&
         std::ranges::all_of(text.substr(2, 4), is_hex) &&
         (text[6] == '_' || is_unwritable(text[6]) || text[6] == '\xef');
}

// As many whole characters as fit in so many bytes. Excel counts characters, which are fewer.
std::string escaped_within(std::string_view text, std::size_t bytes) {
  std::string escaped;
  while (!text.empty()) {
    std::size_t size = 1;
    while (size < text.size() && (static_cast<unsigned char>(text[size]) & 0xc0U) == 0x80) ++size;
    std::string spelling(text.substr(0, size));
    if (is_unwritable(text[0]) || starts_like_escape(text))
      spelling = fmt::format("_x{:04X}_", static_cast<int>(text[0]));
    if (spelling == "\xef\xbf\xbe") spelling = "_xFFFE_";
    if (spelling == "\xef\xbf\xbf") spelling = "_xFFFF_";
    if (escaped.size() + spelling.size() > bytes) break;
    escaped += spelling;
    text.remove_prefix(size);
  }
  return escaped;
}

}  // namespace

std::string xlsx_text(const std::string& text) { return escaped_within(text, longest_cell); }

// Excel's rules: 31 characters, none of []:*?/\, unique in any letter case, and not "History".
std::string SheetNames::add(const std::string& title) {
  std::string base = one_line(title);
  const auto is_forbidden = [](char c) { return contains("[]:*?/\\'!", {&c, 1}); };
  std::ranges::replace_if(base, is_forbidden, '_');
  std::string name = escaped_within(base, longest_sheet_name);
  for (int number = 2; !taken_.insert(lower_case(name)).second; ++number) {
    const std::string suffix = fmt::format(" ({})", number);
    name = escaped_within(base, longest_sheet_name - suffix.size()) + suffix;
  }
  return name;
}

}  // namespace infermeter
