#include "analysis/accuracy.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "analysis/model_table.hpp"
#include "base/error.hpp"
#include "base/text.hpp"

namespace infermeter {
namespace {

// Whether a column's title names an error, a loss or the like.
bool names_an_error(const std::string& title) {
  std::string words = lower_case(title);
  std::ranges::replace_if(
      words, [](unsigned char c) { return std::isalpha(c) == 0; }, ' ');
  static const std::vector<std::string> errors{
      "bpc",   "cer", "drop", "eer", "epe", "err", "fid", "inaccuracy", "lower",
      "lpips", "mae", "mape", "mse", "nll", "nme", "ppl", "rmse",       "wer"};
  const auto is_in_title = [&](const char* part) { return contains(lower_case(title), part); };
  return std::ranges::any_of(std::array{"error", "loss", "misclass", "perplexity", "↓"},
                             is_in_title) ||
         std::ranges::any_of(split(words, ' '), [](const auto& word) { return has(errors, word); });
}

// "cifar10", "cifar100" or "imagenet16", if the text names just one of NAS-Bench-201's data sets.
std::string data_set_in(const std::string& text) {
  std::string word = lower_case(text);
  std::erase_if(word, [](unsigned char c) { return std::isalnum(c) == 0; });
  std::string found;
  for (const std::string_view name : {"cifar100", "cifar10", "imagenet16"}) {
    const std::size_t at = word.find(name);
    if (at == std::string::npos) continue;
    if (!found.empty()) return "";
    found = name;
    word.erase(at, name.size());
  }
  return found;
}

// Returns the data set of a NAS-Bench-201 network, and "" for any other model.
std::string data_set_of(const Record& record) {
  if (!record.model.architecture) return "";
  const std::string named = data_set_in(split(record.model.name, ':').front());
  return named.empty() ? "cifar10" : named;
}

// All that a table may call the record's model, in lower case, with the most exact name first.
std::vector<std::string> names_for_model(const Record& record) {
  namespace fs = std::filesystem;
  const std::string& name = record.model.name;
  std::vector<std::string> names;
  if (contains(record.requested.model, "/")) names.push_back(record.requested.model);
  if (record.model.path) {
    const fs::path file = fs::path(*record.model.path).replace_filename(name);
    const std::string path = file;
    const std::size_t ending = file.extension().string().size();
    for (std::size_t start = 0; start < path.size(); start = path.find('/', start) + 1) {
      names.push_back(path.substr(start));
      names.push_back(path.substr(start, path.size() - ending - start));
      if (path.find('/', start) == std::string::npos) break;
    }
  }
  names.push_back(name);
  if (record.model.architecture)
    names.insert(names.end(), {*record.model.architecture, name.substr(name.find(':') + 1)});
  std::ranges::transform(names, names.begin(), lower_case);
  return names;
}

std::size_t value_column(const ModelTable& table, const std::optional<std::string>& wanted) {
  if (wanted || table.has_column("accuracy")) return table.column(wanted.value_or("accuracy"));
  const Row& heading = table.heading();
  Row found;
  std::ranges::copy_if(heading, std::back_inserter(found), [](const std::string& title) {
    const Row words = words_of_title(title);
    return !names_an_error(title) &&
           (has(words, "acc") || has(words, "top") || has(words, "top1") ||
            contains(lower_case(title), "accuracy"));
  });
  if (found.size() != 1) {
    throw BadInput("choose the column of accuracy with --accuracy-column: {}", join(heading));
  }
  return table.column(found[0]);
}

// Removes the column's ":lower" or ":higher", and says whether it was the first.
std::optional<bool> take_direction(std::optional<std::string>& column) {
  const std::size_t colon = column.value_or("").rfind(':');
  if (colon == std::string::npos) return std::nullopt;
  const std::string word = lower_case(column->substr(colon + 1));
  if (word != "lower" && word != "higher") return std::nullopt;
  column->resize(colon);
  return word == "lower";
}

// One network in two formats has one accuracy, and so have two copies of a file.
bool may_differ_in_accuracy(const Record& a, const Record& b) {
  if (a.model.architecture || b.model.architecture) return data_set_of(a) != data_set_of(b);
  if (!a.model.path || !b.model.path) return a.model.path.has_value() != b.model.path.has_value();
  const auto folder = [](const Record& record) {
    return std::filesystem::path(record.model.path.value_or("")).parent_path();
  };
  return a.model.digest != b.model.digest &&
         (a.model.format == b.model.format || folder(a) != folder(b));
}

}  // namespace

AccuracyTable::AccuracyTable(const std::filesystem::path& file, std::optional<std::string> column) {
  const std::optional<bool> said_lower = take_direction(column);
  const ModelTable table(file, "accuracy");
  const std::size_t value_at =
      naming(table.place_of_heading(), [&] { return value_column(table, column); });
  title_ = table.heading()[value_at];
  lower_is_better_ = said_lower.value_or(names_an_error(title_));
  data_set_ = data_set_in(title_);
  if (data_set_.empty()) data_set_ = data_set_in(file.filename());
  table.for_each_value(value_at, [&](const ModelTable::Entry& entry) {
    // A number there is the metric of that name.
    const std::string precision = lower_case(entry.field("precision"));
    const bool names_type =
        !precision.empty() && std::isalpha(static_cast<unsigned char>(precision[0])) != 0;
    const Key key{lower_case(entry.model), names_type ? precision : "",
                  data_set_in(entry.field(table.has_column("dataset") ? "dataset" : "data set"))};
    const auto known = values_.try_emplace(key, entry.value).first;
    if (known->second != entry.value)
      throw BadInput("'{}' has {} here and {} above", entry.model, entry.value, known->second);
  });
}

std::optional<AccuracyTable::Key> AccuracyTable::row_for(const Record& record) const {
  // Only a NAS-Bench-201 network tells its data set. Any other model takes the row of any.
  const std::string data_set = data_set_of(record);
  for (const std::string& name : names_for_model(record)) {
    for (const std::string& precision : {record.precision, std::string()}) {
      if (const Key exact{name, precision, data_set}; values_.contains(exact)) return exact;
      const auto any = values_.lower_bound({name, precision, ""});
      if (any != values_.end() && any->first.model == name && any->first.precision == precision &&
          (data_set.empty() || any->first.data_set.empty()))
        return any->first;
    }
  }
  return std::nullopt;
}

std::optional<double> AccuracyTable::of(const Record& record) const {
  const std::optional<Key> key = row_for(record);
  return key ? std::optional(values_.at(*key)) : std::nullopt;
}

void AccuracyTable::require_unambiguous(const std::vector<Record>& records) const {
  std::map<Key, const Record*> first_of_row;
  std::string data_set = data_set_;
  for (const Record& record : records) {
    const std::optional<Key> key = row_for(record);
    if (!key) continue;
    const std::string own = data_set_of(record);
    // An index or an architecture names a network of each data set.
    if (!own.empty() && key->data_set.empty() && key->model != lower_case(record.model.name)) {
      if (data_set.empty()) data_set = own;
      if (data_set != own) {
        throw BadInput(
            "its join is ambiguous: '{}' would go to {}, a network for {}, in a table for {}. Pick "
            "one data set, as with --model nb201:all, or add a column named dataset",
            key->model, record.model.name, own, data_set);
      }
    }
    const auto next = values_.upper_bound(*key);
    if (own.empty() && next != values_.end() && next->first.model == key->model &&
        next->first.precision == key->precision)
      throw BadInput("its join is ambiguous: '{}' has rows for several data sets", key->model);
    const Record& first = *first_of_row.try_emplace(*key, &record).first->second;
    if (may_differ_in_accuracy(first, record)) {
      const auto label = [](const Record& each) {
        return fmt::format("{} (digest {:.8})", each.model.path.value_or(each.model.name),
                           each.model.digest);
      };
      throw BadInput(
          "its join is ambiguous: '{}' is both {} and {}. Give the row a folder or a precision, or "
          "pick one with --model, --tag or --since",
          key->model, label(first), label(record));
    }
  }
}

}  // namespace infermeter
