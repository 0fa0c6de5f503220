#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "base/warning.hpp"
#include "model/graph.hpp"
#include "record/point.hpp"

namespace infermeter {

struct BatchQuestion {
  std::vector<Port> declared;  // In a resizable file, the sizes that the point changes are open.
  bool resizable = false;
  Point point;
  std::map<std::string, Shape> file_shapes;
  std::function<Graph(const std::vector<Port>&)> analyse;
};

struct BatchedModel {
  std::vector<Port> inputs;  // A size that nothing decides stays open.
  Graph graph;
  std::int64_t batch = 1;
  std::optional<Warning> warning;
  std::optional<std::string> guess;  // This flag settles a size that was taken as 1.
};

// Sizes the inputs, and finds how many samples a call has. Names suggest where the batch lies, the
// graph must keep its entries apart, and --batch has the last word on sizes that it need not
// change. Throws BadInput.
BatchedModel find_batch(const BatchQuestion& question);

}  // namespace infermeter
