#include <algorithm>

#include "analysis/ranking_figure.hpp"
#include "base/json.hpp"
#include "passes/spec.hpp"
#include "plan/axes.hpp"
#include "report/export/exports.hpp"

namespace infermeter {
namespace {

// A pass keeps raw times in arrays of this name.
void erase_samples(Json& json) {
  if (json.is_object()) json.erase("samples_ms");
  for (Json& part : json) {
    if (part.is_structured()) erase_samples(part);
  }
}

Json result_of(const Record& record, bool with_samples) {
  Json result = with_samples ? record : without_samples(record);
  result["requested"] = json_of(record.requested);
  // The contract has these fields only where they apply, or where their absence has a reason.
  for (const char* field : {"versus_baseline", "output_check", "similarity", "placement",
                            "compiled_with", "corrected_ms", "reused", "sweep", "layers",
                            "unattributed_ms", "layer_pass", "usb", "remote", "speed"}) {
    if (result[field].is_null() && !record.missing.contains(field)) result.erase(field);
  }
  for (const PassSpec& pass : passes()) {
    if (record.missing.contains(pass.field)) result.emplace(pass.field, nullptr);
  }
  for (const auto& [name, section] : record.sections) {
    if (section.is_array() && section.empty())
      result.erase(name);
    else if (!with_samples)
      erase_samples(result[name]);
  }
  return result;
}

}  // namespace

Json json_of(const Point& point) {
  Json json = point;
  for (const Axis& axis : all_axes()) {
    if (axis.set == nullptr) json.emplace(axis.name, nullptr);
  }
  return json;
}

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
