#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/json.hpp"
#include "record/record.hpp"

namespace infermeter {

// One stay of a point on its device. A run makes one, and a sweep makes several.
struct Visit {
  std::string started_at;
  double elapsed_s = 0;
  std::optional<std::string> error;          // The point failed in this visit.
  std::vector<Round> rounds;                 // These are the timed calls of the latency pass.
  std::map<std::string, Json> observations;  // What each pass saw, by its name.
  std::map<std::string, std::string> failed_passes;
  std::vector<Warning> warnings;  // These are doubts that no observation would give again.
  std::optional<RemoteUse> remote;
};
INFERMETER_DECLARE_JSON(Visit);

// All that was seen of one point, before any statistics. Its visits are only ever appended to.
struct Evidence {
  Setup setup;  // This describes the latest visit.
  bool is_of_sweep = false;
  std::vector<Visit> visits;

  void append(Evidence later);
};
INFERMETER_DECLARE_JSON(Evidence);

// The setup as it is known before any worker has started. `platform` is where the job runs.
Setup setup_of(const Subject& subject, const Method& method, const Platform& platform);

// The evidence of a subject that never reached a worker, or whose figures cannot stand.
Evidence failed_visit(const Subject& subject, const Method& method, const Platform& platform,
                      const std::string& error);

}  // namespace infermeter
