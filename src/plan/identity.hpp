#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/machine/platform.hpp"
#include "measure/survey.hpp"
#include "record/job.hpp"
#include "store/store.hpp"

// What makes two measurements the same point of a sweep. A change to either digest makes every
// stored point a stranger, to be measured again, so a new part is appended only where it is set.
namespace infermeter {

// A digest of the model, its inputs and settings, the runtime and the machine. `subject` is from
// Preparer::check.
std::string identity_of(const Subject& subject, const Method& method, const Platform& platform,
                        const Installation& installation);

// What else makes a point a new question, which the past does not answer.
struct Circumstances {
  std::vector<std::string> tags;
  std::map<std::string, std::string> variables;
  std::map<std::string, std::string> clock_limits;
  std::optional<double> cpu_quota;  // It is absent unless it holds the threads back.
  std::optional<std::string> sizes;
  std::optional<std::string> signature;
  int network_version = 1;

  bool operator==(const Circumstances&) const = default;
};

// They lack the tags, which are the sweep's.
Circumstances circumstances_of(const Subject& subject, const Method& method,
                               const Platform& platform);

// The key of a point in the store, which may be null. It is the digest of the identity and the
// circumstances, unless the point is stored under its bare identity and was measured in the same.
std::string key_in(const Store* store, const std::string& identity, const Circumstances& now);

}  // namespace infermeter
