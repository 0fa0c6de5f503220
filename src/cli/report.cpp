#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "cli/selection.hpp"
#include "report/page/page.hpp"

namespace infermeter::cli {
namespace {

constexpr std::int64_t most_histograms = 2'000;

void check_join(const std::vector<Record>& records, const AccuracyTable& accuracy,
                const std::string& file) {
  naming(file, [&] { accuracy.require_unambiguous(records); });
  const auto lacks_it = [&](const Record& record) { return !accuracy.of(record); };
  const auto lacking = std::ranges::count_if(records, lacks_it);
  if (lacking == 0) return;
  const std::string example = one_line(std::ranges::find_if(records, lacks_it)->model.name);
  if (lacking == std::ssize(records)) {
    throw BadInput("{} gives an accuracy for none of the models, such as '{}'", file, example);
  }
  fmt::print(stderr, "note: {} has no accuracy for {} of the {} records, such as that of {}\n",
             one_line(file), lacking, records.size(), example);
}

}  // namespace

Exit report_command(const Arguments& arguments) {
  CommandLine line("report",
                   "Write the stored records as one HTML page with charts. It works offline.",
                   R"(  infermeter report results.html
  infermeter report batches.html --tag batch-sweep --title 'Batch sizes on the A100'
  infermeter report search.html --model nb201:all --accuracy cifar10.csv)");
  Arguments files;
  line.positionals("FILE", files, "The page to write, ending in .html");
  Request request;
  OutputOptions output;
  declare_json(line, output.json);
  declare_some(line, request, {"--db"});
  std::string title = "Inference costs";
  std::optional<std::string> accuracy_file;
  std::optional<std::string> accuracy_column;
  line.option("--title", "TEXT", "The page's heading",
              [&](const std::string& text) { title = text; });
  line.option("--accuracy", "FILE", "A CSV file of models and their accuracy, for the Pareto front",
              [&](const std::string& text) { accuracy_file = text; });
  line.option("--accuracy-column", "NAME",
              "Its column to use; NAME:lower if lower is better (accuracy)",
              [&](const std::string& text) { accuracy_column = text; });
  Filter filter;
  declare_filter(line, filter);
  if (!line.parse(arguments)) return Exit::done;

  if (accuracy_column && !accuracy_file) throw BadInput("--accuracy-column needs --accuracy");
  std::optional<AccuracyTable> accuracy;
  if (accuracy_file) accuracy.emplace(*accuracy_file, accuracy_column);
  const std::int64_t count =
      require_exportable(files, {".html", ".htm"}, request.store_path(), filter);
  const auto records = read_exportable(request.store_path(), filter, count <= most_histograms);
  if (accuracy) check_join(records, *accuracy, *accuracy_file);
  deliver(files[0], html_report(records, title, accuracy), records.size(), output.json);
  return Exit::done;
}

}  // namespace infermeter::cli
