#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "cli/selection.hpp"
#include "report/export/exports.hpp"

namespace infermeter::cli {

Exit export_command(const Arguments& arguments) {
  CommandLine line("export", "Write the stored records to a CSV, JSON or xlsx file.",
                   R"(  infermeter export all.csv
  infermeter export batches.xlsx --tag batch-sweep
  infermeter export raw.json --model resnet-18 --samples)");
  Arguments files;
  line.positionals("FILE", files, "Its ending picks the format: .csv, .json or .xlsx");
  Request request;
  OutputOptions output;
  declare_json(line, output.json);
  line.flag("--samples", output.samples, "Include the raw samples in a JSON file");
  bool layers = false;
  line.flag("--layers", layers,
            "Write a row for each layer to a CSV file; the other formats have both");
  declare_some(line, request, {"--db"});
  Filter filter;
  declare_filter(line, filter);
  if (!line.parse(arguments)) return Exit::done;

  const std::int64_t count =
      require_exportable(files, {".csv", ".json", ".xlsx"}, request.store_path(), filter);
  const std::string name = lower_case(files[0]);
  if (output.samples && !name.ends_with(".json")) throw BadInput("--samples needs a JSON file");
  if (layers && !name.ends_with(".csv"))
    throw BadInput("--layers needs a CSV file; the other formats have the layers anyway");
  if (name.ends_with(".xlsx") && count > most_xlsx_rows) {
    throw BadInput("{} records are above the limit of {} for a workbook: filter them, or write CSV",
                   count, most_xlsx_rows);
  }
  const std::vector<Record> records = read_exportable(request.store_path(), filter, output.samples);
  const auto with_layers = std::ranges::count_if(
      records, [](const Record& record) { return record.layers.has_value(); });
  if (layers && with_layers == 0)
    throw BadInput("there is nothing to write: none of the {} records has layers", count);
  const auto contents = [&] {
    if (layers) return csv_layers(records);
    if (name.ends_with(".json")) return json_results(records, output.samples);
    return name.ends_with(".csv") ? csv_results(records) : xlsx_results(records);
  };
  deliver(files[0], contents(), layers ? with_layers : records.size(), output.json);
  return Exit::done;
}

}  // namespace infermeter::cli
