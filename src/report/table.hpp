#pragma once

#include <string>
#include <vector>

#include "base/text.hpp"

namespace infermeter {

// Aligned columns, two spaces apart. `alignment` has 'l' or 'r' for each column; the rest are 'l'.
// Control characters in a cell become spaces.
std::string format_table(const std::vector<Row>& rows, std::string_view alignment = "",
                         std::string_view indent = "");

enum class Markup { plain, markdown };

// A table whose first row is its heading, after the caption if there is one.
std::string format_captioned(const std::string& caption, const std::vector<Row>& rows,
                             std::string_view alignment, Markup markup);

}  // namespace infermeter
