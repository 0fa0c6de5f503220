#include <algorithm>
#include <string>

#include "base/error.hpp"
#include "plan/plan_file.hpp"

namespace infermeter {
namespace {

constexpr std::size_t most_key_parts = 8;
constexpr std::size_t most_plan_depth = 8;
constexpr std::size_t most_plan_items = 100'000;
constexpr std::size_t most_plan_keys = 20'000;
constexpr std::size_t longest_plan_text = 10'000;

// The size of the string or comment with which the text starts.
std::size_t size_of_quoted(std::string_view text) {
  const char quote = text[0];
  if (quote == '#') return std::min(text.find('\n'), text.size());
  const std::string mark(text.starts_with(std::string(3, quote)) ? 3 : 1, quote);
  std::size_t at = mark.size();
  while (at < text.size() && !text.substr(at).starts_with(mark))
    at += quote == '"' && text[at] == '\\' ? 2 : 1;
  // A long string may end in quotes of its own.
  return std::min(mark.size() == 1 ? at + 1 : text.find_first_not_of(quote, at), text.size());
}

struct PlanCounts {
  std::size_t dots = 0;   // In the present key or value.
  std::size_t bytes = 0;  // This counts the same key or value.
  std::size_t depth = 0;
  std::size_t items = 0;
  std::size_t keys = 0;  // Each part of a dotted key counts.

  void take(char c) {
    if (c == '.') ++dots;
    if (c == ',') ++items;
    if (c == '[' || c == '{') ++depth;
    if ((c == ']' || c == '}') && depth > 0) --depth;
    if (c == '=' || c == ']') keys += dots + 1;
    if (c != ' ' && c != '\t') ++bytes;
    if (c == '=' || c == ',' || c == '\n') dots = bytes = 0;
  }

  std::string excess() const {
    if (dots >= most_key_parts) return fmt::format("{} parts for a key", most_key_parts);
    if (bytes > longest_plan_text)
      return fmt::format("{} bytes for a key or a value", longest_plan_text);
    if (depth > most_plan_depth) return fmt::format("{} levels of nesting", most_plan_depth);
    if (items > most_plan_items) return fmt::format("{} values", most_plan_items);
    return keys > most_plan_keys ? fmt::format("{} keys and lists", most_plan_keys) : "";
  }
};

}  // namespace

void require_plan_within_limits(std::string_view text) {
  PlanCounts counts;
  for (std::size_t at = 0; at < text.size();) {
    const char c = text[at];
    const bool is_quoted = c == '"' || c == '\'' || c == '#';
    const std::size_t size = is_quoted ? size_of_quoted(text.substr(at)) : 1;
    if (!is_quoted) counts.take(c);
    if (is_quoted && c != '#') counts.bytes += size;
    if (const std::string limit = counts.excess(); !limit.empty()) {
      throw BadInput("line {}: this is above a plan's limit of {}",
                     std::ranges::count(text.substr(0, at), '\n') + 1, limit);
    }
    at += size;
  }
}

}  // namespace infermeter
