#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include "record/record.hpp"

// A figure is one value of a record. analysis/figures.cpp has their table, with each pass's rows.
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

// A score is a share of which more is better.
enum class Unit { count, ms, mb, per_second, mj, share, score };

// Each of these includes the ones before it.
enum class Shown {
  in_exports,
  on_page,
  in_grids,    // The table of a run or a sweep always has a column for it.
  everywhere,  // Every table, and a single record's details, show it if a record has it.
};

// What a gate on the figure needs.
enum class Basis {
  record,  // Any record will do. A pass may give the figure bounds.
  calls,   // Sampling goes on while its bounds hold the limit.
  launch,  // Only a fresh worker tells it.
};

struct Figure {
  std::string_view column;  // Exports have it under this title, unless this is empty.
  std::function<Cell(const Record&)> read;
  Shown shown = Shown::in_exports;
  std::string_view name;  // --fail-if takes it by this name, if it has one.
  Unit unit = Unit::count;
  Basis basis = Basis::record;
  std::string_view title;  // Tables have this title, or else the name.
  std::string_view field;  // `missing` explains its absence under this key, or else the column's.
  std::string_view pass;   // The table sets this for the rows of a pass that is made apart.

  bool is_better_higher() const { return unit == Unit::per_second || unit == Unit::score; }

  std::optional<double> number(const Record& record) const {
    const Cell value = read(record);
    const double* found = std::get_if<double>(&value);
    return found != nullptr ? std::optional(*found) : std::nullopt;
  }
};

// Follows members, of which any may be an empty optional.
template <auto Member, auto... Rest, typename Whole>
Cell member_of(const Whole& whole) {
  if constexpr (requires { whole.has_value(); }) {
    return whole ? member_of<Member, Rest...>(*whole) : Cell{};
  } else if constexpr (sizeof...(Rest) == 0) {
    return cell(whole.*Member);
  } else {
    return member_of<Rest...>(whole.*Member);
  }
}

// Reads a figure from a record's members.
template <auto... Members>
Cell field(const Record& record) {
  return member_of<Members...>(record);
}

// Reads a figure from one of a record's sections, at a JSON pointer such as "/latency_ms/median".
inline auto in_section(const std::string& section, const std::string& path) {
  return [section, pointer = Json::json_pointer(path)](const Record& record) {
    const auto found = record.sections.find(section);
    if (found == record.sections.end() || !found->second.contains(pointer)) return Cell{};
    const Json& value = found->second[pointer];
    if (value.is_string()) return cell(value.get<std::string>());
    if (value.is_boolean()) return cell(value.dump());
    return value.is_number() ? cell(value.get<double>()) : Cell{};
  };
}

}  // namespace infermeter
