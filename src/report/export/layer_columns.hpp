#pragma once

#include "analysis/figures.hpp"

// A layer as one flat row, after the columns that tell its record from others.
namespace infermeter {

std::vector<std::string> layer_headings();
// A record's layers, and then a row for what is unattributed. None if it has no layers.
std::vector<std::vector<Cell>> layer_rows(const Record& record);

}  // namespace infermeter
