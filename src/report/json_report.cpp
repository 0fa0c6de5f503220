#include "report/json_report.hpp"

#include "base/json.hpp"

namespace infermeter {

std::string json_document(const Json& fields) {
  Json document{{"schema", 1}};
  document.update(fields);
  return json_text(document, 2) + '\n';
}

std::string json_results(const std::vector<Record>& records, bool with_samples) {
  Json results = Json::array();
  for (const Record& record : records) {
    Json& result = results.emplace_back(with_samples ? record : without_samples(record));
    // The contract has this field only where it applies.
    if (!record.versus_baseline && !record.missing.contains("versus_baseline")) {
      result.erase("versus_baseline");
    }
  }
  return json_document({{"results", std::move(results)}});
}

}  // namespace infermeter
