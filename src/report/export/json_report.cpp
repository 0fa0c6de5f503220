#include "report/export/json_report.hpp"

#include <algorithm>

#include "analysis/ranking_figure.hpp"
#include "base/json.hpp"

namespace infermeter {
namespace {

Json result_of(const Record& record, bool with_samples) {
  Json result = with_samples ? record : without_samples(record);
  // The contract has these fields only where they apply.
  for (const char* field : {"versus_baseline", "output_check", "similarity", "placement",
                            "compiled_with", "energy", "pace", "sustain", "corrected_ms", "reused",
                            "sweep", "layers", "unattributed_ms", "layer_pass", "usb", "remote"}) {
    if (result[field].is_null() && !record.missing.contains(field)) result.erase(field);
  }
  for (const char* field : {"energy_windows", "paced_launches"}) {
    if (result[field].empty()) result.erase(field);
  }
  for (std::size_t i = 0; i < record.paced_launches.size() && !with_samples; ++i)
    result["paced_launches"][i].erase("samples_ms");
  return result;
}

}  // namespace

std::string json_document(const Json& fields) {
  Json document{{"schema", 1}};
  document.update(fields);
  return json_text(document, 2) + '\n';
}

// One tree of all the records would take ten times the memory of their text.
void write_json_results(const std::vector<Record>& records, bool with_samples, const Json& more,
                        const std::function<void(std::string_view)>& write) {
  Json fields = more.is_null() ? Json::object() : more;
  if (std::ranges::any_of(records, [](const Record& record) { return record.sweep.has_value(); }))
    fields["ranked_by"] = RankingFigure(records).column();
  fields["results"] = Json::array();
  const std::string frame = json_document(fields);
  const std::size_t inside = frame.rfind(']');
  write(frame.substr(0, inside));
  for (const Record& record : records) {
    std::string text = &record == records.data() ? "\n    " : ",\n    ";
    for (const char c : json_text(result_of(record, with_samples), 2)) {
      text += c;
      if (c == '\n') text += "    ";
    }
    write(text);
  }
  write((records.empty() ? "" : "\n  ") + frame.substr(inside));
}

std::string json_results(const std::vector<Record>& records, bool with_samples) {
  std::string text;
  write_json_results(records, with_samples, {}, [&](std::string_view piece) { text += piece; });
  return text;
}

}  // namespace infermeter
