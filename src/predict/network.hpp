#pragma once

#include <optional>
#include <string>
#include <vector>

#include "predict/forest.hpp"
#include "predict/operators.hpp"
#include "prepare/model_source.hpp"
#include "record/point.hpp"
#include "stats/additive_fit.hpp"

namespace infermeter::predict {

// A change to the features or to the terms needs a new version of the predictor's file.
constexpr std::size_t features_of_a_node = 57;
enum Term : std::size_t { once, work, activation_bytes, weight_bytes, terms_of_a_node };

// What a predictor knows of a node that does something in each call.
struct Node {
  std::string name;
  std::string op;
  Kind kind;
  Features features;
  stats::Terms terms;
  double window = 0;     // This is the longest side of a convolution's or pooling's.
  bool is_sized = true;  // Otherwise the data decide its size, and the terms are its producer's.
  // A fused node joins one of these, which are places in its network.
  std::optional<std::size_t> producer;
  std::optional<std::size_t> consumer;
};

// A network is a model at a point's sizes, as a predictor sees it.
struct Network {
  std::vector<Node> nodes;  // They are in the order of execution.
  std::vector<TensorSpec> inputs;
  std::int64_t batch = 1;
  std::string precision;
  double macs = 0;  // They cover the whole batch.
  Row data_dependent_operators;
  Row guesses;  // Each flag settles a size or a value that may decide the cost.

  // Returns a name like "Conv in int8" if the node does not compute in fp32.
  std::optional<std::string> at_other_precision(const Node& node) const;
};

// The runtime is not told the sizes that a file leaves open if it `keeps_sizes_open`. Throws
// BadInput if the work of the model's products is not known.
Network network_of(const ModelSource& source, const Point& point, bool keeps_sizes_open);

}  // namespace infermeter::predict
