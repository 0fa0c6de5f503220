#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/text.hpp"

namespace infermeter {

// Aligns columns two spaces apart, within 100 columns of a terminal. Control characters in a cell
// become spaces. `alignment` has a letter for each column, and the rest are 'l':
//   l, r  The column is aligned left or right.
//   n     It has names, whose starts are cut off if the table is too wide.
//   o     It has numbers that are left out if the table is still too wide.
//   b     It has bars, which are left out next.
// Empty columns go first. A last column of text wraps, and a table that is still too wide is given
// in several parts.
std::string format_table(std::vector<Row> rows, std::string alignment = "",
                         std::string_view indent = "");

enum class Markup { plain, markdown };

// A table whose first row is its heading, after the caption if there is one.
std::string format_captioned(const std::string& caption, const std::vector<Row>& rows,
                             const std::string& alignment, Markup markup);

// Escapes a line, so that neither markup nor a link, a mention or an emoji can come of it.
std::string as_markdown_text(const std::string& text);

}  // namespace infermeter
