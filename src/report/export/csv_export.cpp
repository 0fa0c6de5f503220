#include <csv.h>
#include <fmt/core.h>

#include "analysis/figures.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"
#include "report/export/exports.hpp"

namespace infermeter {
namespace {

// A spreadsheet would take such text for a formula, even within quotes.
std::string as_plain_text(const std::string& text) {
  const std::size_t first = text.find_first_not_of(' ');
  const bool is_formula =
      first != std::string::npos && contains("=+-@\t\r\n", text.substr(first, 1));
  return is_formula ? "'" + text : text;
}

std::string field_of(const Cell& cell) {
  if (const auto* number = std::get_if<double>(&cell)) return fmt::format("{}", *number);
  if (std::holds_alternative<std::monostate>(cell)) return "";
  const std::string text = as_plain_text(std::get<std::string>(cell));
  std::string quoted(2 * text.size() + 2, '\0');
  quoted.resize(csv_write(quoted.data(), quoted.size(), text.data(), text.size()));
  return quoted;
}

std::string line_of(const std::vector<Cell>& cells) {
  return join(transformed(cells, field_of), ",") + "\r\n";
}

}  // namespace

std::string csv_results(const std::vector<Record>& records) {
  std::string text = fmt::format("{}\r\n", fmt::join(transformed(columns(), &Figure::column), ","));
  for (const Record& record : records) text += line_of(cells_of(record));
  return text;
}

std::string csv_layers(const std::vector<Record>& records) {
  std::string text = join(layer_headings(), ",") + "\r\n";
  for (const Record& record : records) {
    for (const std::vector<Cell>& row : layer_rows(record)) text += line_of(row);
  }
  return text;
}

}  // namespace infermeter
