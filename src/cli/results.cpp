#include <algorithm>

#include <fmt/core.h>

#include "analysis/figures.hpp"
#include "analysis/pareto.hpp"
#include "base/error.hpp"
#include "base/json.hpp"
#include "cli/output.hpp"
#include "cli/selection.hpp"
#include "report/terminal.hpp"

namespace infermeter::cli {
namespace {

struct Baseline {
  std::optional<std::filesystem::path> db;
  std::vector<std::string> tags;

  // The filters on what was measured apply to it too, and those on when do not.
  std::vector<Record> read(const std::filesystem::path& store, const Filter& filter) const {
    const Filter own{filter.model_patterns, filter.networks, filter.runtimes, {}, tags};
    const std::filesystem::path path = db.value_or(store);
    if (count_stored(path, own) == 0)
      throw BadInput("there is no baseline: {}", why_none_pass(path));
    return Store::open_for_reading(path).records(Store::Samples::omit, own);
  }
};

bool lacks_bounds(const Record& record) {
  return record.latency_ms && !record.latency_ms->mean_low;
}

void print_comparison(const StoredComparison& comparison, const OutputOptions& output) {
  if (output.json) {
    print_json_results(comparison.records, output, comparison.json_fields());
  } else if (!comparison.records.empty()) {
    fmt::print("{}", format_stored_comparison(comparison, output.markup()));
  }
  std::fflush(stdout);
  if (comparison.only_in_baseline > 0) {
    fmt::print(stderr, "note: points only in the baseline: {}\n", comparison.only_in_baseline);
  }
}

}  // namespace

Exit results_command(const Arguments& arguments) {
  CommandLine line("results", "List the stored records, oldest first, failures too.",
                   R"(  infermeter results --model 'resnet*' --since 7d
  infermeter results --tag search --sort p99
  infermeter results --tag search --pareto --accuracy cifar10.csv
  infermeter results --db board.db --json --samples
  infermeter results --tag release --fail-if 'p99>33ms' --markdown
  infermeter results --db new-board.db --versus-db old-board.db)");
  Request request;
  OutputOptions output;
  output.declare(line);
  declare_some(line, request, {"--fail-if", "--db"});
  Filter filter;
  declare_filter(line, filter);
  const Figure* sorted_by = nullptr;
  line.option("--sort", "FIGURE", "Best first by a figure of --fail-if, or a column of an export",
              [&](const std::string& text) { sorted_by = &figure_named(text, true); });
  bool pareto = false;
  line.flag("--pareto", pareto, "Only the records that none beats on both latency and accuracy");
  AccuracyOptions given;
  given.declare(line);
  Baseline baseline;
  line.group("Comparing with a stored baseline");
  line.option("--versus-db", "FILE", "The baseline's store (the same)",
              [&](const std::string& text) { baseline.db = text; });
  line.option("--versus-tag", "TEXT", "The baseline's tag",
              [&](const std::string& text) { add_tag(baseline.tags, text); });
  if (!line.parse(arguments)) return Exit::done;
  output.validate();
  if (given.file && !pareto) throw BadInput("--accuracy is for --pareto");
  const std::optional<AccuracyTable> accuracy = given.read();

  const std::filesystem::path path = request.store_path();
  std::vector<Record> records;
  bool has_skipped = false;
  if (std::filesystem::exists(path)) {
    const Store store = Store::open_for_reading(path);
    records =
        store.records(output.samples ? Store::Samples::include : Store::Samples::omit, filter);
    // A gate can find the bounds that an old record lacks from its samples.
    if (!request.gates.empty() && std::ranges::any_of(records, lacks_bounds))
      records = store.records(Store::Samples::include, filter);
    has_skipped = store.has_skipped();
  }
  if (accuracy && !records.empty()) given.check_join(records, *accuracy);
  if (pareto) records = pareto_front_of(std::move(records), accuracy);
  if (sorted_by != nullptr) sort_by(*sorted_by, records);
  const Figure of_table{"", in_section(given_accuracy_section, ""), Shown::in_exports,
                        accuracy_section};
  if (sorted_by == nullptr && accuracy) sorted_by = &of_table;
  std::optional<StoredComparison> comparison;
  if (baseline.db || !baseline.tags.empty())
    comparison.emplace(records, baseline.read(path, filter));
  if (records.empty() && !has_skipped) fmt::print(stderr, "note: {}\n", why_none_pass(path));
  const Results results{std::move(records)};
  const auto print = [&] {
    if (comparison) {
      print_comparison(*comparison, output);
    } else if (output.json) {
      print_json_results(results.records, output);
    } else if (!results.records.empty()) {
      fmt::print("{}", format_listing(results.records, output.markup(), sorted_by));
    }
  };
  request.gates.lacks_records = has_skipped;
  if (!request.gates.empty()) return conclude(results, request.gates, output, print);
  print();
  return Exit::done;
}

}  // namespace infermeter::cli
