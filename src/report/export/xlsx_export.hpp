#pragma once

#include <string>
#include <vector>

#include "record/record.hpp"

namespace infermeter {

// More models than this share one sheet.
constexpr std::size_t most_sheets = 250;
constexpr std::int64_t most_xlsx_rows = 1'048'575;

// The bytes of a workbook with a sheet for each model, and one of any layers.
std::string xlsx_results(const std::vector<Record>& records);

}  // namespace infermeter
