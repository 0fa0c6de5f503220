
#include <algorithm>

#include "analysis/settings.hpp"
#include "report/terminal.hpp"

namespace infermeter {
namespace {

using UsbRows = std::vector<std::pair<Row, UsbInference>>;

void add_calls(UsbRows& rows, const std::string& name, const std::optional<UsbTraffic>& traffic) {
  if (!traffic) return;
  rows.push_back({{name, "first"}, traffic->first});
  rows.push_back({{"", "later"}, traffic->later});
}

}  // namespace

std::string format_usb(const std::string& caption, const Row& titles, const UsbRows& inferences,
                       Markup markup) {
  std::vector<Row> rows{titles};
  rows[0].insert(rows[0].end(), {"send µs", "compute µs", "receive µs", "instructions B",
                                 "parameters B", "input B", "output B"});
  for (const auto& [cells, split] : inferences) {
    Row& row = rows.emplace_back(cells);
    for (const std::int64_t figure :
         {split.send_us, split.compute_us, split.receive_us, split.instruction_bytes,
          split.parameter_bytes, split.input_bytes, split.output_bytes})
      row.push_back(std::to_string(figure));
    if (split.overlapped) row[cells.size() + 1] = "overlapped";
  }
  return format_captioned(caption, rows, std::string(titles.size(), 'l') + "rrrrrrr", markup);
}

std::string format_model_usb(const std::vector<Record>& records, Markup markup) {
  if (std::ranges::none_of(records, [](const Record& record) { return record.usb.has_value(); }))
    return "";
  const VaryingSettings settings(records);
  UsbRows rows;
  for (std::size_t i = 0; i < records.size(); ++i)
    add_calls(rows, settings.label(i), records[i].usb);
  return "\n" + format_usb("", {"USB traffic of", "call"}, rows, markup);
}

std::string format_layer_usb(const std::vector<Record>& records, Markup markup) {
  UsbRows rows;
  for (const Record& record : records) {
    for (const Layer& layer : record.layers.value_or(std::vector<Layer>{}))
      add_calls(rows, layer.name, layer.usb);
    add_calls(rows, "whole model", record.usb);
  }
  return rows.empty() ? "" : "\n" + format_usb("", {"USB traffic of", "call"}, rows, markup);
}

}  // namespace infermeter
