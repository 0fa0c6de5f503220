#include "engine/steps.hpp"

#include <cmath>
#include <numeric>

#include "analysis/series.hpp"
#include "base/digest.hpp"
#include "record/layer_diff.hpp"
#include "stats/descriptive.hpp"

namespace infermeter {
namespace {

bool has_stepped(const Record& record) {
  return record.versus_baseline && is_step(*record.versus_baseline, record.method.tolerance);
}

// A smaller ratio could hardly be shown to lie beyond the tolerance.
bool may_be_step(const Record& record) {
  return !record.versus_baseline || has_stepped(record) ||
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
    const std::vector<Record> found = measure(members, Look::first);
    records.insert(records.end(), found.begin() + (batch > 0 ? 1 : 0), found.end());
  }
  return records;
}

// A baseline that ran at first and fails now leaves the version without a verdict, which is an
// error.
Record look_again(std::vector<Record> pair) {
  Record record = std::move(pair.back());
  if (pair[0].error)
    record.failed_passes["versus_baseline"] = "its baseline failed: " + *pair[0].error;
  return record;
}

// The ratios give the shape of the series, and the latencies together its height.
void add_versions(std::vector<Record>& records) {
  std::vector<double> levels;
  std::vector<double> scales;
  Json identity;
  std::set<std::string> names;
  for (const Record& record : records) {
    const double before = levels.empty() ? 1 : levels.back();
    levels.push_back(before * record.versus_baseline.value_or(Comparison{}).ratio);
    if (record.latency_ms) scales.push_back(record.latency_ms->median / levels.back());
    names.insert(record.model.name);
    identity.push_back(Json::array({record.started_at, record.elapsed_s, record.requested}));
  }
  if (scales.empty()) return;
  const std::string series = digest_of({json_text(identity)});
  for (std::size_t i = 0; i < records.size(); ++i) {
    if (!records[i].latency_ms) continue;
    records[i].sections[version_section] =
        Version{series, static_cast<int>(i), levels[i] * stats::median(scales),
                has_stepped(records[i]), names};
  }
}

}  // namespace

std::vector<Record> find_steps(std::size_t versions, std::size_t at_once,
                               const MeasureVersions& measure) {
  std::vector<Record> records = first_look(versions, at_once, measure);
  std::optional<std::size_t> before;
  for (std::size_t i = 0; i < records.size(); ++i) {
    Record& record = records[i];
    // The first look's ratio is to the version just before, whether or not that has held up.
    if (!before || *before + 1 != i) record.versus_baseline.reset();
    if (before && record.latency_ms && may_be_step(record)) {
      record = look_again(measure({*before, i}, Look::second));
      if (record.versus_baseline && may_be_step(record) && !has_stepped(record))
        record = look_again(measure({*before, i}, Look::last));
    }
    if (record.versus_baseline) record.versus_baseline->index = before;
    if (!has_stepped(record)) record.sections.erase(layer_diff_section);
    if (record.latency_ms) before = i;
  }
  add_versions(records);
  return records;
}

}  // namespace infermeter
