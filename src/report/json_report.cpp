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
    // The contract has these fields only where they apply.
    for (const char* field :
         {"versus_baseline", "output_check", "similarity", "placement", "compiled_with"}) {
      if (result[field].is_null() && !record.missing.contains(field)) result.erase(field);
    }
  }
  return json_document({{"results", std::move(results)}});
}

}  // namespace infermeter
