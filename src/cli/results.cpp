#include <fmt/core.h>

#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/options.hpp"
#include "report/json_report.hpp"
#include "report/terminal.hpp"
#include "store/store.hpp"

namespace infermeter::cli {

Exit results_command(const Arguments& arguments) {
  CommandLine line("results", "List the stored records, oldest first, failures too.",
                   "  infermeter results\n  infermeter results --db board.db --json --samples");
  RecordOptions options;
  options.declare(line);
  if (!line.parse(arguments)) return Exit::done;

  const std::filesystem::path path = options.store_path();
  const bool stored = std::filesystem::exists(path);
  std::vector<Record> records;
  if (stored) {
    records = Store::open_for_reading(path).records(options.samples ? Store::Samples::include
                                                                    : Store::Samples::omit);
  }
  if (records.empty()) {
    fmt::print(stderr, "note: {} {}\n", one_line(path.string()),
               stored ? "has no records" : "does not exist");
  }
  if (options.json) {
    fmt::print("{}", json_results(records, options.samples));
  } else if (!records.empty()) {
    fmt::print("{}", format_history(records));
  }
  return Exit::done;
}

}  // namespace infermeter::cli
