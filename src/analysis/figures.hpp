#pragma once

#include <span>
#include <string>
#include <string_view>
#include <variant>

#include "record/record.hpp"

// A record as one flat row, for spreadsheets.
namespace infermeter {

using Cell = std::variant<std::monostate, double, std::string>;

inline Cell cell(const std::string& text) { return text.empty() ? Cell{} : Cell{text}; }

template <typename Number>
requires std::is_arithmetic_v<Number> Cell cell(Number number) {
  return static_cast<double>(number);
}

template <typename T>
Cell cell(const std::optional<T>& value) {
  return value ? cell(*value) : Cell{};
}

struct Column {
  std::string_view name;
  Cell (*value)(const Record&);
};

std::span<const Column> columns();
const Column& column_named(std::string_view name);
std::vector<Cell> cells_of(const Record& record);

}  // namespace infermeter
