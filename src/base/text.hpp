#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace infermeter {

// A row has the cells of one line of a table.
using Row = std::vector<std::string>;

std::string trimmed(std::string_view text);
std::string lower_case(std::string_view text);
// Returns the parts between separators, trimmed. Empty parts are kept.
std::vector<std::string> split(std::string_view text, char separator);
std::string join(const std::vector<std::string>& parts, std::string_view separator = ", ");
// Joins the first of each kind, as in "onnxruntime+openvino".
std::string join_distinct(const Row& parts);
bool contains(std::string_view text, std::string_view part);
bool has(const std::vector<std::string>& strings, std::string_view wanted);
// In the pattern, * stands for anything. Letter case does not count.
bool matches(std::string_view pattern, std::string_view text);
// Windows editors begin UTF-8 text with a byte order mark.
std::string_view without_byte_order_mark(std::string_view text);

// The whole text must be the number.
std::optional<std::int64_t> parse_integer(std::string_view text);
std::optional<double> parse_number(std::string_view text);

// Control characters become spaces, so that a name from a file cannot steer the terminal.
std::string one_line(std::string_view text);

// Returns " (did you mean 'x'?)" if a candidate is close to the mistyped name, and else "".
std::string suggestion(std::string_view name, const std::vector<std::string>& candidates);

}  // namespace infermeter
