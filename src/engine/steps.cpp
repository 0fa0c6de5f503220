#include "engine/steps.hpp"

#include <cmath>
#include <numeric>

#include "analysis/series.hpp"
#include "base/digest.hpp"
#include "record/layer_diff.hpp"
#include "stats/descriptive.hpp"

namespace infermeter {
namespace {

bool is_step(const Record& record) {
  const auto& versus = record.versus_baseline;
  const double tolerance = record.method.tolerance;
  return versus && (versus->ci_low > 1 + tolerance || versus->ci_high < 1 - tolerance);
}

// A smaller ratio could hardly be shown to lie beyond the tolerance.
bool may_be_step(const Record& record) {
  return !record.versus_baseline || is_step(record) ||
         std::fabs(std::log(record.versus_baseline->ratio)) > 2 * record.method.tolerance;
}

// Each batch starts with the last version of the one before.
std::vector<Record> first_look(std::size_t versions, std::size_t at_once,
                               const MeasureVersions& measure) {
  const std::size_t pairs = versions - 1;
  const std::size_t batches = std::max<std::size_t>((pairs + at_once - 2) / (at_once - 1), 1);
  std::vector<Record> records;
  for (std::size_t batch = 0; batch < batches; ++batch) {
    const std::size_t first = pairs * batch / batches;
    std::vector<std::size_t> members(pairs * (batch + 1) / batches - first + 1);
    std::iota(members.begin(), members.end(), first);
    const std::vector<Record> found = measure(members, 0);
    records.insert(records.end(), found.begin() + (batch > 0 ? 1 : 0), found.end());
  }
  return records;
}

// The ratios give the shape of the series, and the latencies together its height.
void add_versions(std::vector<Record>& records) {
  std::vector<double> levels;
  std::vector<double> scales;
  Json identity;
  for (const Record& record : records) {
    const double before = levels.empty() ? 1 : levels.back();
    levels.push_back(before * record.versus_baseline.value_or(Comparison{}).ratio);
    if (record.latency_ms) scales.push_back(record.latency_ms->median / levels.back());
    identity.push_back(Json::array({record.started_at, record.elapsed_s, record.requested}));
  }
  if (scales.empty()) return;
  const std::string series = digest_of({json_text(identity)});
  for (std::size_t i = 0; i < records.size(); ++i) {
    if (!records[i].latency_ms) continue;
    records[i].sections[version_section] = Version{
        series, static_cast<int>(i), levels[i] * stats::median(scales), is_step(records[i])};
  }
}

}  // namespace

std::vector<Record> find_steps(std::size_t versions, std::size_t at_once,
                               const MeasureVersions& measure) {
  constexpr int second_effort = 2;
  constexpr int last_effort = 5;
  std::vector<Record> records = first_look(versions, at_once, measure);
  std::optional<std::size_t> before;
  for (std::size_t i = 0; i < records.size(); ++i) {
    Record& record = records[i];
    if (before && record.latency_ms && may_be_step(record)) {
      record = measure({*before, i}, second_effort).back();
      if (record.latency_ms && may_be_step(record) && !is_step(record))
        record = measure({*before, i}, last_effort).back();
    }
    if (record.versus_baseline) record.versus_baseline->index = before;
    if (!is_step(record)) record.sections.erase(layer_diff_section);
    if (record.latency_ms) before = i;
  }
  add_versions(records);
  return records;
}

}  // namespace infermeter
