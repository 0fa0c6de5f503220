#pragma once

#include <map>
#include <string>
#include <vector>

#include "record/record.hpp"

namespace infermeter {

// How far each machine's speed changes by itself between two measurements, as a factor. It is
// learnt from what one set of records measured more than once.
class Wander {
 public:
  void learn_from(const std::vector<Record>& records);

  double of(const Record& record) const;

 private:
  struct History {
    std::vector<double> departures;  // Each is a level's ratio to the median of its repeats.
    std::string first_at;
    std::string last_at;
  };

  std::map<std::string, History> by_machine_;
};

}  // namespace infermeter
