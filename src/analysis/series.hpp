#pragma once

#include <optional>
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

  INFERMETER_JSON_FIELDS(Version, series, position, ms, is_step)
};

// One file's cost over its versions, at one setting.
struct Series {
  struct Entry {
    std::size_t record = 0;
    double ms = 0;
    // The first entry of a version has its ratio to the version before.
    std::optional<Comparison> change;
    bool is_step = false;
  };

  std::vector<Entry> entries;
  bool by_turns = false;
  int versions = 0;
};

// Puts each record that has a latency into one series, with the oldest version first.
std::vector<Series> series_of(const std::vector<Record>& records);

// As "model.onnx on onnxruntime 1.32.0, cpu, fp32, batch 1, threads 1".
std::string title_of(const Series& series, const std::vector<Record>& records);

Json json_of(const Series& series, const std::vector<Record>& records);

}  // namespace infermeter
