#include "report/accuracy.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/error.hpp"
#include "base/text.hpp"
#include "report/csv_file.hpp"

namespace infermeter {
namespace {

using Strings = std::vector<std::string>;

// In order of preference. A data frame's "index" is often only its row numbers.
const Strings key_titles{"model", "model name", "network", "architecture", "arch", "name", "index"};

// Without case, a spreadsheet's no-break spaces, or the mark of a cell that is kept as text.
std::string plain(std::string text) {
  for (const std::string_view space : {"\u00a0", "\u202f"}) {
    for (auto at = text.find(space); at != std::string::npos; at = text.find(space)) {
      text.replace(at, space.size(), " ");
    }
  }
  return lower_case(trimmed(text.substr(text.starts_with('\'') ? 1 : 0)));
}

std::string plain_title(std::string title) {
  std::ranges::replace_if(
      title, [](char c) { return c == '_' || c == '-'; }, ' ');
  return plain(std::move(title));
}

bool is_key(const std::string& title) { return has(key_titles, plain_title(title)); }

std::size_t position_of(const Strings& heading, const std::string& title) {
  return std::ranges::find(heading, plain_title(title), plain_title) - heading.begin();
}

std::size_t key_column(const Strings& heading) {
  const auto is_there = [&](const auto& title) {
    return position_of(heading, title) < heading.size();
  };
  return position_of(heading, *std::ranges::find_if(key_titles, is_there));
}

std::size_t value_column(const Strings& heading, const std::optional<std::string>& wanted) {
  const std::string exact = plain_title(wanted.value_or("accuracy"));
  Strings found;
  std::ranges::copy_if(heading, std::back_inserter(found),
                       [&](const std::string& title) { return plain_title(title) == exact; });
  if (found.empty() && wanted) {
    throw BadInput("there is no column '{}'{}; the columns are {}", *wanted,
                   suggestion(*wanted, heading), join(heading));
  }
  if (found.size() > 1) throw BadInput("two columns are named '{}'", found[0]);
  if (found.empty()) {
    std::ranges::copy_if(heading, std::back_inserter(found), [](const std::string& title) {
      const Strings words = split(plain_title(title), ' ');
      return has(words, "acc") || contains(lower_case(title), "accuracy") ||
             (!contains(lower_case(title), "err") && (has(words, "top") || has(words, "top1")));
    });
  }
  if (found.size() != 1) {
    throw BadInput("choose the column of accuracy with --accuracy-column: {}", join(heading));
  }
  return position_of(heading, found[0]);
}

// No accuracy is in the thousands, so a comma is a decimal one.
double parse_value(std::string text) {
  const std::string given = text;
  if (text.ends_with('%')) text.pop_back();
  std::ranges::replace(text, ',', '.');
  const auto value = parse_number(trimmed(text.substr(text.starts_with('+') ? 1 : 0)));
  if (!value || !std::isfinite(*value)) throw BadInput("'{}' is not a number", given);
  return *value;
}

// 76% and 0.76 cannot share an axis.
class Scale {
 public:
  void note(const std::string& text, double value) {
    if (text.ends_with('%')) percent_ = text;
    if (!text.ends_with('%') && value > 0 && value <= 1) fraction_ = text;
    if (!percent_.empty() && !fraction_.empty()) {
      throw BadInput("'{}' and '{}' mix percentages with fractions", percent_, fraction_);
    }
  }

 private:
  std::string percent_;
  std::string fraction_;
};

}  // namespace

AccuracyTable::AccuracyTable(const std::filesystem::path& file,
                             const std::optional<std::string>& column) {
  const std::vector<CsvRow> rows = read_csv(file, is_key);
  if (rows.empty()) {
    throw BadInput(
        "{} needs a heading with a column of accuracy, and one named {}, parted by commas, "
        "semicolons or tabs",
        file.string(), join(key_titles, " or "));
  }
  const auto place = [&](const CsvRow& row) {
    return fmt::format("{}, line {}", file.string(), row.line);
  };
  const Strings& heading = rows[0].fields;
  const std::size_t key_at = key_column(heading);
  const std::size_t value_at =
      naming(place(rows[0]), [&] { return value_column(heading, column); });
  const std::size_t precision_at = position_of(heading, "precision");
  title_ = heading[value_at];
  Scale scale;
  for (const CsvRow& row : rows) {
    if (row.fields == heading) continue;
    const auto field = [&](std::size_t at) {
      return at < row.fields.size() ? plain(row.fields[at]) : "";
    };
    naming(place(row), [&] {
      if (row.fields.size() > heading.size()) {
        throw BadInput("it has {} fields, and the heading {}; a decimal comma needs quotes",
                       row.fields.size(), heading.size());
      }
      const std::string text = field(value_at);
      if (field(key_at).empty() || has({"", "-", "na", "n/a", "#n/a", "nan", "null"}, text)) return;
      const double value = parse_value(text);
      scale.note(text, value);
      // A number there is the metric of that name.
      const std::string precision = field(precision_at);
      const bool names_type =
          !precision.empty() && std::isalpha(static_cast<unsigned char>(precision[0])) != 0;
      const auto known =
          values_.try_emplace({field(key_at), names_type ? precision : ""}, value).first;
      if (known->second != value) {
        throw BadInput("'{}' has {} here and {} above", row.fields[key_at], value, known->second);
      }
    });
  }
}

std::optional<double> AccuracyTable::of(const Record& record) const {
  const std::string& name = record.model.name;
  Strings keys{record.requested.model, name};
  if (record.model.path) keys.push_back(std::filesystem::path(name).stem());
  if (record.model.architecture) {
    keys.insert(keys.end(), {*record.model.architecture, name.substr(name.find(':') + 1)});
  }
  for (const std::string& key : keys) {
    for (const std::string& precision : {record.precision, std::string()}) {
      const auto found = values_.find({lower_case(key), precision});
      if (found != values_.end()) return found->second;
    }
  }
  return std::nullopt;
}

}  // namespace infermeter
