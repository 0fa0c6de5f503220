#include "analysis/model_table.hpp"

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "base/lists.hpp"

namespace infermeter {
namespace {

// These are in order of preference. A data frame's "index" is often only its row numbers.
const Row key_titles{"model",    "model name", "network",    "architecture", "arch",
                     "arch str", "name",       "arch index", "index"};

// Drops a spreadsheet's no-break spaces, and the mark of a cell that is kept as text.
std::string plain(std::string text) {
  for (const std::string_view space : {"\u00a0", "\u202f"}) {
    for (auto at = text.find(space); at != std::string::npos; at = text.find(space, at)) {
      text.replace(at, space.size(), " ");
    }
  }
  return trimmed(text.substr(text.starts_with('\'') ? 1 : 0));
}

std::string plain_title(std::string title) {
  std::ranges::replace_if(
      title, [](char c) { return c == '_' || c == '-'; }, ' ');
  return lower_case(plain(std::move(title)));
}

bool is_key(const std::string& title) { return has(key_titles, plain_title(title)); }

// A path may have been copied from a Windows machine or a shell.
std::string model_in(std::string field) {
  std::ranges::replace(field, '\\', '/');
  return field.substr(field.starts_with("./") ? 2 : 0);
}

// A comma is a decimal one, since few figures are in the thousands. `Scale` catches those.
double parse_value(std::string text) {
  const std::string given = text;
  if (text.ends_with('%')) text.pop_back();
  std::ranges::replace(text, ',', '.');
  const auto value = parse_number(trimmed(text.substr(text.starts_with('+') ? 1 : 0)));
  if (!value || !std::isfinite(*value)) throw BadInput("'{}' is not a number", given);
  return *value;
}

// 76% and 0.76 cannot share an axis, and beside 12.5 it is unclear what 1,234 is.
class Scale {
 public:
  void note(const std::string& text, double value) {
    if (text.ends_with('%')) percent_ = text;
    if (!text.ends_with('%') && value > 0 && value <= 1) fraction_ = text;
    if (!percent_.empty() && !fraction_.empty()) {
      throw BadInput("'{}' and '{}' mix percentages with fractions", percent_, fraction_);
    }
    if (contains(text, ".")) with_point_ = text;
    if (const std::size_t comma = text.find(',');
        comma != std::string::npos && text.size() == comma + 4 && value >= 1)
      grouped_ = text;
    if (!with_point_.empty() && !grouped_.empty()) {
      throw BadInput("'{}' may be in the thousands, beside '{}': write it without the comma",
                     grouped_, with_point_);
    }
  }

 private:
  std::string percent_;
  std::string fraction_;
  std::string with_point_;
  std::string grouped_;
};

}  // namespace

Row words_of_title(const std::string& title) { return split(plain_title(title), ' '); }

ModelTable::ModelTable(std::filesystem::path file, const std::string& figure)
    : file_(std::move(file)), rows_(read_csv(file_, is_key)) {
  if (rows_.empty()) {
    throw BadInput(
        "{} needs a heading with a column of {}, and one named {}, parted by commas, semicolons or "
        "tabs",
        file_.string(), figure, join(key_titles, " or "));
  }
  plain_titles_ = transformed(heading(), plain_title);
}

std::size_t ModelTable::position_of(const std::string& title) const {
  return std::ranges::find(plain_titles_, plain_title(title)) - plain_titles_.begin();
}

std::string ModelTable::place_of(const CsvRow& row) const {
  return fmt::format("{}, line {}", file_.string(), row.line);
}

std::size_t ModelTable::column(const std::string& title) const {
  if (!has_column(title)) {
    throw BadInput("there is no column '{}'{}; the columns are {}", title,
                   suggestion(title, heading()), join(heading()));
  }
  if (std::ranges::count(plain_titles_, plain_title(title)) > 1)
    throw BadInput("two columns are named '{}'", heading()[position_of(title)]);
  return position_of(title);
}

bool ModelTable::may_have_thousands(std::size_t column) const {
  bool has_comma = false;
  for (const CsvRow& row : rows_) {
    const std::string text = column < row.fields.size() ? plain(row.fields[column]) : "";
    const std::size_t comma = text.find(',');
    if (comma == std::string::npos || row.fields == heading()) continue;
    if (comma > 3 || text.starts_with('0') || text.size() != comma + 4) return false;
    has_comma = true;
  }
  return has_comma;
}

void ModelTable::for_each_value(std::size_t column,
                                const std::function<void(const Entry&)>& visit) const {
  const std::size_t key_at = position_of(
      *std::ranges::find_if(key_titles, [&](const auto& title) { return has_column(title); }));
  Scale scale;
  for (const CsvRow& row : rows_) {
    if (row.fields == heading()) continue;
    const auto field = [&](std::size_t at) {
      return at < row.fields.size() ? plain(row.fields[at]) : "";
    };
    naming(place_of(row), [&] {
      if (row.fields.size() > heading().size()) {
        throw BadInput("it has {} fields, and the heading {}; a decimal comma needs quotes",
                       row.fields.size(), heading().size());
      }
      const std::string text = lower_case(field(column));
      if (field(key_at).empty() || has({"", "-", "na", "n/a", "#n/a", "nan", "null"}, text)) return;
      const double value = parse_value(text);
      scale.note(text, value);
      visit({model_in(field(key_at)), value,
             [&](const std::string& title) { return field(position_of(title)); }});
    });
  }
}

}  // namespace infermeter
