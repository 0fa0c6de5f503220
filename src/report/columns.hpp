#pragma once

#include <span>
#include <string>
#include <string_view>
#include <variant>

#include "record/record.hpp"

// A record as one flat row, for spreadsheets.
namespace infermeter {

using Cell = std::variant<std::monostate, double, std::string>;

struct Column {
  std::string_view name;
  Cell (*value)(const Record&);
};

std::span<const Column> columns();
const Column& column_named(std::string_view name);

}  // namespace infermeter
