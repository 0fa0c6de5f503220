#pragma once

#include <optional>
#include <vector>

#include "caffe.pb.h"
#include "model/graph.hpp"

namespace infermeter::caffe_format {

// This describes one of a layer's stored tensors. Generated values are uniform in centre ± spread.
struct Stored {
  Shape shape;
  float centre = 0;
  float spread = 0;
  bool learnt = true;
};

struct LayerFacts {
  std::vector<Shape> outputs;                  // They are empty if the shapes do not follow.
  std::optional<std::vector<Stored>> weights;  // They are absent if some may be unknown.
  std::int64_t macs = 0;                       // The count holds only if the weights are known.
  std::optional<Shape> axes;
};

bool needs_weights(const schema::Layer& layer);

// `inputs` is absent if any of them is unknown. Throws BadInput where they cannot fit.
LayerFacts facts_of(const schema::Layer& layer, const std::optional<std::vector<Shape>>& inputs);

}  // namespace infermeter::caffe_format
