#include "plan/axis_values.hpp"

#include <algorithm>
#include <filesystem>

#include "base/error.hpp"

namespace infermeter {
namespace {

std::pair<std::string, std::string> split_at(const std::string& item, std::size_t equals) {
  if (equals == std::string::npos) return {"", trimmed(item)};
  return {trimmed(item.substr(0, equals)), trimmed(item.substr(equals + 1))};
}

// The longest of the names that the text gives a value to.
std::optional<std::string> leading_name(std::string_view text, const Row& names) {
  std::optional<std::string> longest;
  for (const std::string& name : names) {
    if (text.starts_with(name + "=")) longest = std::max(longest, std::optional(name));
  }
  return longest;
}

}  // namespace

std::vector<std::string> items_of(const std::string& text) {
  std::vector<std::string> items;
  for (const std::string& part : split(text, ',')) {
    const bool is_open = !items.empty() && std::ranges::count(items.back(), '{') >
                                               std::ranges::count(items.back(), '}');
    if (is_open) {
      items.back() += "," + part;
    } else {
      items.push_back(part);
    }
  }
  std::erase(items, "");
  if (items.empty()) throw BadInput("it needs a value");
  return items;
}

std::vector<std::pair<std::string, std::string>> named_items(const std::string& text,
                                                             const Row& names) {
  std::vector<std::pair<std::string, std::string>> items;
  for (std::size_t start = 0; start <= text.size();) {
    const std::optional<std::string> known =
        leading_name(std::string_view(text).substr(start), names);
    if (known) start += known->size() + 1;
    // What lies before the next known name has the usual form.
    std::size_t end = text.find(',', start);
    while (end != std::string::npos && !leading_name(std::string_view(text).substr(end + 1), names))
      end = text.find(',', end + 1);
    std::string current = known.value_or("");
    for (const std::string& item : items_of(text.substr(start, end - start))) {
      auto [name, value] = split_at(item, item.substr(0, item.find('{')).rfind('='));
      if (!name.empty()) current = name;
      items.emplace_back(current, value);
    }
    start = std::min(end, text.size()) + 1;
  }
  return items;
}

std::pair<std::string, std::string> named_file(const std::string& text, const Row& names) {
  const std::optional<std::string> known = leading_name(text, names);
  std::error_code error;
  const bool is_path = !known && std::filesystem::is_regular_file(text, error);
  auto [name, value] = split_at(text, known     ? known->size()
                                      : is_path ? std::string::npos
                                                : text.find('='));
  if (value.empty()) throw BadInput("'{}' is not like NAME=FILE.npy", text);
  return {known.value_or(name), value};
}

std::vector<std::int64_t> parse_range(const std::string& text, std::int64_t largest) {
  std::vector<std::int64_t> numbers;
  for (const std::string& part : split(text, ':'))
    numbers.push_back(parse_integer(part).value_or(0));
  const std::int64_t first = numbers[0];
  const std::int64_t last = numbers.size() > 1 ? numbers[1] : first;
  const std::int64_t step = numbers.size() > 2 ? numbers[2] : 1;
  if (numbers.size() > 3 || first < 1 || last < first || step < 1) {
    throw BadInput("'{}' is not a positive whole number, or a rising range like 1:16 or 8:64:8",
                   text);
  }
  if (last > largest) throw BadInput("{} is above the limit of {}", last, largest);
  const std::int64_t count = (last - first) / step + 1;
  if (count > most_points)
    throw BadInput("'{}' has more than the limit of {} values", text, most_points);
  std::vector<std::int64_t> values(count);
  for (std::int64_t i = 0; i < count; ++i) values[i] = first + i * step;
  return values;
}

}  // namespace infermeter
