#include <algorithm>
#include <set>

#include "base/lists.hpp"
#include "cli/output.hpp"
#include "prepare/git/checkout.hpp"
#include "report/changes.hpp"
#include "report/series_table.hpp"

namespace infermeter::cli {
namespace {

// Most versions only need to show that they are no step, and those that may be get more.
constexpr Duration budget_of_a_version = std::chrono::milliseconds(700);

// An axis has a record's value if setting it changes nothing.
bool is_on_axes(const Record& record, const Axes& axes) {
  Point point = record.requested;
  point.batch = record.batch;
  point.precision = record.precision;
  for (const Axis& axis : all_axes()) {
    for (const auto& entry : axes.by_key(axis.name)) {
      const bool is_sole_input =
          entry.first.empty() && axis.name == "shape" && !point.shapes.empty();
      const auto holds = [&](const std::string& value) {
        Point changed = point;
        axis.apply(changed, is_sole_input ? point.shapes.begin()->first : entry.first, value);
        return Json(changed) == Json(point);
      };
      if (std::ranges::none_of(entry.second, holds)) return false;
    }
  }
  return true;
}

// A series from git may begin under the file's earlier names.
void add_earlier_names(std::vector<Record>& records, const Store& store, Filter filter) {
  std::set<std::string> series;
  std::set<std::string> names;
  std::set<std::optional<std::string>> paths;
  for (const Record& record : records) {
    paths.insert(record.model.path);
    if (auto version = record.section<Version>(version_section)) {
      series.insert(version->series);
      names.merge(version->names);
    }
  }
  if (series.empty()) return;
  filter.model_patterns.assign(names.begin(), names.end());
  for (Record& record : store.records(Store::Samples::omit, filter)) {
    const auto version = record.section<Version>(version_section);
    if (version && series.contains(version->series) && !paths.contains(record.model.path))
      records.push_back(std::move(record));
  }
}

// A store from another checkout has the file only under its name, at a path that is not here.
std::vector<Record> records_of_file(const Store& store, const std::string& file, const Row& tags) {
  Filter filter{.model_patterns = {std::filesystem::absolute(file).lexically_normal()},
                .statuses = {"ok"},
                .tags = tags};
  std::vector<Record> records = store.records(Store::Samples::omit, filter);
  if (records.empty()) {
    filter.model_patterns = {file};
    records = store.records(Store::Samples::omit, filter);
    std::erase_if(records, [](const Record& record) {
      std::error_code unreadable;
      return std::filesystem::exists(record.model.path.value_or(""), unreadable);
    });
    if (!records.empty() && records.back().model.path)
      fmt::print(stderr, "note: these records are of {}\n", one_line(*records.back().model.path));
  }
  add_earlier_names(records, store, filter);
  return records;
}

std::vector<Record> stored_records_of(const Request& request) {
  const std::filesystem::path store = request.store_path();
  const std::string& file = request.models[0];
  std::vector<Record> records;
  if (exists(store)) records = records_of_file(Store::open_for_reading(store), file, request.tags);
  std::erase_if(records, [&](const Record& record) { return !is_on_axes(record, request.axes); });
  if (records.empty()) {
    fmt::print(stderr,
               "note: {} has no such record of {}; --revisions measures its versions in git\n",
               one_line(store.string()), one_line(file));
  }
  return records;
}

}  // namespace

Exit history_command(const Arguments& arguments) {
  CommandLine line(
      "history",
      "Show one file's latency over its versions, and the commits at which it stepped. It reads\n"
      "the store, which the axes and --tag filter, or with --revisions measures the versions in "
      "git.",
      R"(  infermeter history model.onnx
  infermeter history model.onnx --revisions v1.0..main
  infermeter history bert.onnx --revisions HEAD~20.. --dim sequence=128 --layers)");
  Request request{Sampling::by_version};
  request.method.budget = budget_of_a_version;
  OutputOptions output;
  line.option("--revisions", "A..B", "Measure the file at A, and as each commit up to B left it",
              [&](const std::string& text) {
                request.revisions = trimmed(text);
                if (request.revisions.empty()) throw BadInput("it needs a range, like v1.0..main");
              });
  declare_measuring(line, request, output);
  line.group("Further measurements");
  declare_grouping(line, request.method);
  if (!line.parse(arguments)) return Exit::done;
  if (request.models.size() != 1 || git::is_git_name(request.models[0]))
    throw BadInput("history takes the path of one file, and its commits as --revisions A..B");
  output.validate();

  const bool measures = line.was_given("--revisions");
  if (!measures && request.method.asks(layers_field))
    throw BadInput("--layers and --group need --revisions, since stored versions took no turns");
  const Results results = measures ? measure(request, output) : Results{stored_records_of(request)};
  const std::vector<Record>& records = results.records;
  const auto print = [&] {
    const auto as_json = [&](const Series& series) { return json_of(series, records); };
    if (output.json) {
      print_json_results(records, output, {{"series", transformed(series_of(records), as_json)}});
    } else {
      fmt::print("{}{}", format_series(records, output.markup()),
                 measures ? format_layer_diffs(records, output.markup()) : "");
    }
  };
  if (measures || !request.gates.empty()) return conclude(results, request.gates, output, print);
  print();
  return Exit::done;
}

}  // namespace infermeter::cli
