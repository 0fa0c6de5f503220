#include "cli/selection.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/json.hpp"
#include "base/system/output_file.hpp"
#include "base/text.hpp"
#include "base/timestamps.hpp"
#include "cli/options.hpp"
#include "networks/networks.hpp"
#include "report/export/exports.hpp"
#include "runtimes/catalogue.hpp"

namespace infermeter::cli {
namespace {

namespace fs = std::filesystem;
using Text = const std::string&;

// A comma may part two names, or be part of one.
void add_models(Filter& filter, Text text) {
  std::vector<std::string> names = networks::rejoin_lists(split(text, ','));
  if (names.size() > 1) filter.model_patterns.push_back(text);
  for (Text name : names) {
    const auto built_in =
        contains(name, "*") ? std::vector<std::string>() : networks::expand_name(name);
    filter.networks.insert(filter.networks.end(), built_in.begin(), built_in.end());
    if (built_in.empty()) filter.model_patterns.push_back(name);
  }
  std::ranges::sort(filter.networks);
}

FileKind kind_of_export(Text file) {
  const std::string ending = lower_case(fs::path(file).extension().string());
  if (ending == ".csv") return FileKind::csv;
  if (ending == ".json") return FileKind::results;
  return ending == ".xlsx" ? FileKind::workbook : FileKind::page;
}

}  // namespace

void declare_filter(CommandLine& line, Filter& filter) {
  line.group("Filters");
  line.option("--model", "NAME", "Names as listed, in which * is anything; or nb201:0-99",
              [&](Text text) { add_models(filter, text); });
  line.option("--runtime", "NAME", "Any of these", [&](Text text) {
    for (Text name : split(lower_case(text), ','))
      filter.runtimes.push_back(runtime_named(name).name);
  });
  line.option("--status", "NAME", "ok, failed or invalid", [&](Text text) {
    for (Text name : split(lower_case(text), ',')) {
      if (!has({"ok", "failed", "invalid"}, name))
        throw BadInput("'{}' is not ok, failed or invalid", name);
      filter.statuses.push_back(name);
    }
  });
  line.option("--tag", "TEXT", "With this tag; repeat it to ask for several",
              [&](Text text) { add_tag(filter.tags, text); });
  line.option("--since", "WHEN", "From 2026-03-14, 2026-03-14T09:30 (UTC) or 7d ago",
              [&](Text text) { filter.since = parse_period(text).first; });
  line.option("--until", "WHEN", "Up to and including that",
              [&](Text text) { filter.until = parse_period(text).last; });
  line.option("--last", "N", "Only the newest so many",
              [&](Text text) { filter.last = parse_count(text, 1, 1'000'000'000); });
}

void AccuracyOptions::declare(CommandLine& line) {
  line.option("--accuracy", "FILE", "A CSV file of models and their accuracy, for the Pareto front",
              [&](Text text) { file = text; });
  line.option("--accuracy-column", "NAME",
              "Its column to use; NAME:lower if lower is better (accuracy)",
              [&](Text text) { column = text; });
}

std::optional<AccuracyTable> AccuracyOptions::read() const {
  if (column && !file) throw BadInput("--accuracy-column needs --accuracy");
  return file ? std::optional(AccuracyTable(*file, column)) : std::nullopt;
}

void AccuracyOptions::check_join(const std::vector<Record>& records,
                                 const AccuracyTable& table) const {
  naming(file.value(), [&] { table.require_unambiguous(records); });
  const auto lacks_it = [&](const Record& record) { return !table.of(record); };
  const auto lacking = std::ranges::count_if(records, lacks_it);
  if (lacking == 0) return;
  const std::string example = one_line(std::ranges::find_if(records, lacks_it)->model.name);
  if (lacking == std::ssize(records)) {
    throw BadInput("{} gives an accuracy for none of the models, such as '{}'", file.value(),
                   example);
  }
  fmt::print(stderr, "note: {} has no accuracy for {} of the {} records, such as that of {}\n",
             one_line(file.value()), lacking, records.size(), example);
}

std::int64_t count_stored(const fs::path& store, const Filter& filter) {
  return fs::exists(store) ? Store::open_for_reading(store).count(filter) : 0;
}

std::string why_none_pass(const fs::path& store) {
  const std::string name = one_line(store.string());
  if (!fs::exists(store)) return name + " does not exist";
  const std::int64_t all = count_stored(store, {});
  return all == 0 ? name + " has no records"
                  : fmt::format("none of the {} records in {} passes the filters", all, name);
}

std::int64_t require_exportable(const Arguments& files, const std::vector<std::string>& extensions,
                                const fs::path& store, const Filter& filter) {
  if (files.size() != 1 || !has(extensions, lower_case(fs::path(files[0]).extension().string()))) {
    throw BadInput("name one FILE to write, ending in {}", join(extensions, " or "));
  }
  const fs::path file = fs::weakly_canonical(fs::absolute(files[0]));
  if (file == fs::weakly_canonical(fs::absolute(store)))
    throw BadInput("{} is the store itself", files[0]);
  require_output(files[0], kind_of_export(files[0]));
  const std::int64_t count = count_stored(store, filter);
  if (count == 0) throw BadInput("there is nothing to write: {}", why_none_pass(store));
  return count;
}

std::vector<Record> read_exportable(const fs::path& store, const Filter& filter,
                                    bool with_samples) {
  const auto samples = with_samples ? Store::Samples::include : Store::Samples::omit;
  std::vector<Record> records = Store::open_for_reading(store).records(samples, filter);
  if (records.empty()) throw BadInput("there is nothing to write: the records are damaged");
  return records;
}

void deliver(Text file, std::string_view bytes, std::size_t records, bool json) {
  write_output(file, kind_of_export(file), bytes);
  fmt::print("{}", json ? json_document({{"file", file}, {"records", records}})
                        : fmt::format("wrote {} record{} to {}\n", records, records == 1 ? "" : "s",
                                      one_line(file)));
}

}  // namespace infermeter::cli
