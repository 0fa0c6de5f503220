#pragma once

#include "predict/network.hpp"

namespace infermeter::predict {

// These facts of a whole model change what a runtime makes of each node.
struct Circumstances {
  std::int64_t batch = 1;
  bool sizes_are_open = false;
  bool weights_are_inputs = false;
};

// Describes each node by its sizes, which decide its cost, and by its neighbours, which decide what
// is fused with it and in which layout it runs. Constant and dead nodes are left out.
std::vector<Node> nodes_of(const Flow& flow, const std::vector<Port>& inputs,
                           const Circumstances& circumstances);

}  // namespace infermeter::predict
