#pragma once

#include <string>
#include <vector>

namespace infermeter {

using Row = std::vector<std::string>;

// Aligned columns, two spaces apart. `alignment` has 'l' or 'r' for each column; the rest are 'l'.
// Control characters in a cell become spaces.
std::string format_table(const std::vector<Row>& rows, std::string_view alignment = "",
                         std::string_view indent = "");

}  // namespace infermeter
