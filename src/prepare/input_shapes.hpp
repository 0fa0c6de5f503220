#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/graph.hpp"
#include "record/point.hpp"

namespace infermeter {

struct SizedInputs {
  std::vector<Port> ports;            // What nothing decides stays open.
  std::optional<std::int64_t> batch;  // Absent if the model has no open batch dimension.
};

// Applies the point's --shape, --dim and --batch, and the shapes of its input files. An open batch
// dimension that none of them sets is 1. Throws BadInput where they contradict the model or each
// other.
SizedInputs size_inputs(const std::vector<Port>& declared, const Point& point,
                        const std::map<std::string, Shape>& file_shapes);

// For a format whose runtimes resize: the inputs, with those sizes open that the point would
// change.
std::vector<Port> opened_for(std::vector<Port> declared, const Point& point,
                             const std::map<std::string, Shape>& file_shapes);

// Throws BadInput, with the flags to add, unless every input is a tensor of known shape.
void require_runnable(const std::vector<Port>& inputs);

// Of a model without an open batch dimension. It is 1 unless the graph shows otherwise.
std::int64_t fixed_batch(const std::vector<Port>& declared, const Graph& graph);

}  // namespace infermeter
