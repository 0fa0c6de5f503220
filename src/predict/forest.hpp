#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/json_fwd.hpp"

namespace infermeter::predict {

// Features are small integers, so that a forest's splits are exact and equal rows are found again.
using Features = std::vector<std::int16_t>;

// A forest is a sum of decision trees. It is plain data, and needs no library to be evaluated.
class Forest {
 public:
  // A code lists the trees' nodes in preorder, as pairs. A split is its feature's position plus one
  // and a threshold, below which it goes left. A leaf is 0 and its value in these units.
  static constexpr double leaf_unit = 1e-4;

  Forest() = default;
  // Throws BadInput unless the code is that of whole trees.
  explicit Forest(const std::vector<std::int32_t>& code);

  std::vector<std::int32_t> code() const;
  std::size_t features_needed() const { return features_needed_; }
  // The sum is kept within ±20, where its exponential is finite.
  double sum_for(std::span<const std::int16_t> features) const;

 private:
  struct Node {
    std::int32_t feature = -1;  // A leaf has none.
    std::int32_t value = 0;
    std::uint32_t right = 0;  // The left child is the next node.
  };

  std::vector<Node> nodes_;
  std::vector<std::uint32_t> roots_;
  std::size_t features_needed_ = 0;
};
INFERMETER_DECLARE_JSON(Forest);

}  // namespace infermeter::predict
