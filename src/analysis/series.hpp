#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "record/record.hpp"

namespace infermeter {

// A record of `history --revisions` has this section. Its baseline is the version before it.
constexpr const char* version_section = "version";
struct Version {
  std::string series;  // The versions that were measured together share this.
  int position = 0;
  double ms = 0;  // This is its latency at one speed of the machine for the whole series.
  bool is_step = false;
  std::set<std::string> names;  // The file has had these names in the series.

  INFERMETER_JSON_FIELDS(Version, series, position, ms, is_step, names)
};

// A step is a change whose whole interval lies beyond the tolerance.
bool is_step(const Comparison& change, double tolerance);

// One file's cost over its versions, at one setting.
struct Series {
  struct Entry {
    std::size_t record = 0;
    double ms = 0;
    // The first entry of a version has its ratio to an earlier one, which is the entry `since`.
    std::optional<Comparison> change;
    bool is_step = false;
    std::size_t since = 0;
  };

  std::vector<Entry> entries;
  bool by_turns = false;
  int versions = 0;
  std::size_t off_the_branch = 0;  // So many records are left out, as HEAD lacks their commits.

  // A version that was measured from git goes by that revision. A stored one goes by the commit
  // that made it, since any later commit may have been checked out when it was measured.
  std::optional<std::string> revision_of(const Record& record) const;
};

// Makes series of the records that have a latency, with the oldest version first. The order of
// stored versions comes from their file's repository, if that is here.
std::vector<Series> series_of(const std::vector<Record>& records);

// As "model.onnx on onnxruntime 1.32.0, cpu, fp32, batch 1, threads 1".
std::string title_of(const Series& series, const std::vector<Record>& records);

Json json_of(const Series& series, const std::vector<Record>& records);

}  // namespace infermeter
