#pragma once

#include <optional>
#include <vector>

#include "model/ir/layers.hpp"

namespace infermeter::ir_format {

struct Operand {
  Shape shape;
  std::optional<Shape> integers;  // Of a small constant.
};

// An IR has every port's shape, but no rules for them. This follows a change of batch through the
// layers that are known to pass it on: it gives the first size of an output that has `other_sizes`.
std::optional<std::int64_t> leading_size(const Layer& layer, const std::vector<Operand>& inputs,
                                         const Shape& other_sizes);

}  // namespace infermeter::ir_format
