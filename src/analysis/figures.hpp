#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "record/figure.hpp"

namespace infermeter {

// The table of figures. It drives the exports' columns, in their order, and gates, sorting, the
// terminal's tables and the page.
std::span<const Figure> figures();

// Returns the figures that have a column.
const std::vector<const Figure*>& columns();
const Figure& column_named(std::string_view column);
std::vector<Cell> cells_of(const Record& record);

// Finds a figure by its name in --fail-if, or with `or_column` by its column too. Throws BadInput.
const Figure& figure_named(std::string_view typed, bool or_column = false);

std::string format_in(Unit unit, double value);
std::string title_of(const Figure& figure);

// Puts the best first, and last those that failed or lack the figure. Throws BadInput if it is not
// a number.
void sort_by(const Figure& figure, std::vector<Record>& records);

}  // namespace infermeter
