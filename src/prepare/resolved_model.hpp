#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "model/graph.hpp"
#include "prepare/model_source.hpp"
#include "record/point.hpp"

namespace infermeter {

// A model at a point's shapes and input values.
struct ResolvedModel {
  std::vector<Port> inputs;
  std::map<std::string, Tensor> given;      // From --input, in each input's own element type.
  std::vector<std::string> given_as_steps;  // Quantised inputs whose file has their own type.
  std::int64_t batch = 1;
  Graph graph;

  Count per_sample(Count macs) const;
};

// Dimensions that the point does not set stay open. Throws BadInput.
ResolvedModel resolve(const Model& model, const Point& point, std::int64_t memory_bytes);

}  // namespace infermeter
