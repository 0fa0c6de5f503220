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
  line.option("--title", "TEXT", "The page's heading",
              [&](const std::string& text) { title = text; });
  AccuracyOptions given;
  given.declare(line);
  Filter filter;
  declare_filter(line, filter);
  if (!line.parse(arguments)) return Exit::done;

  const std::optional<AccuracyTable> accuracy = given.read();
  const std::int64_t count =
      require_exportable(files, {".html", ".htm"}, request.store_path(), filter);
  const auto records = read_exportable(request.store_path(), filter, count <= most_histograms);
  if (accuracy) given.check_join(records, *accuracy);
  deliver(files[0], html_report(records, title, accuracy), records.size(), output.json);
  return Exit::done;
}

}  // namespace infermeter::cli
