#pragma once

#include <string>

#include "predict/network.hpp"
#include "predict/prediction.hpp"

namespace infermeter::predict {

// One member of a search space, described as a whole, since a table has no times of kernels.
struct Member {
  std::string space;  // This is the prefix of NAS-Bench-201's names, or empty for any other model.
  stats::Terms terms;
  Features features;
  Row ops;          // Each is named once.
  double macs = 0;  // Those of a cell are only in proportion.
  std::int64_t batch = 1;
};

// `name` is a canonical one. Returns nothing unless it is of NAS-Bench-201.
std::optional<Member> cell_member(const std::string& name);
Member member_of(const Network& network);

// What the members of one search space cost on one device.
struct SpaceCosts {
  std::string space;
  stats::Terms prices;  // They are in milliseconds.
  Forest factors;       // This gives the logarithm of a latency over its price.
  Row ops;              // Enough rows had each of these.
  double fewest_macs = 0;
  double most_macs = 0;
  double smallest_batch = 1;
  double largest_batch = 1;

  // Throws BadInput unless these can be evaluated safely.
  void validate() const;
  // Throws BadInput for a member of another space.
  Estimate estimate(const Member& member) const;
};
INFERMETER_DECLARE_JSON(SpaceCosts);

}  // namespace infermeter::predict
