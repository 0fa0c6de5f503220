#pragma once

#include <optional>
#include <vector>

#include "caffe.pb.h"
#include "model/graph.hpp"

namespace infermeter::caffe_format {

// One of a layer's stored tensors. Generated values are uniform in centre ± spread.
struct Stored {
  Shape shape;
  float centre = 0;
  float spread = 0;
  bool learnt = true;
};

struct LayerFacts {
  std::vector<Shape> outputs;                  // Empty if they do not follow.
  std::optional<std::vector<Stored>> weights;  // Absent if it has, or may have, unknown ones.
  std::int64_t macs = 0;                       // Known if the weights are.
  std::optional<Shape> axes;                   // For Operator::axes.
};

// Whether the layer is of a type that cannot run without weights.
bool needs_weights(const schema::Layer& layer);

// `inputs` is absent if one is unknown. Throws BadInput where they cannot fit.
LayerFacts facts_of(const schema::Layer& layer, const std::optional<std::vector<Shape>>& inputs);

}  // namespace infermeter::caffe_format
