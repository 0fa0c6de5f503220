#pragma once

#include <vector>

#include "model/inputs/axis_trace.hpp"

// These functions guess where a batch may lie, from the names and sizes of a model's edges.
namespace infermeter {

bool is_named_batch(const Dimension& dimension);
bool is_batch_letter(const Dimension& dimension);  // The letters are "N" and "B".

// Returns the first input of two or more dimensions, if there is one.
std::optional<std::size_t> main_input(const std::vector<Port>& inputs);

// Returns the axes that pass for an open batch dimension. The main input's comes first.
std::vector<InputAxis> open_batch_axes(const std::vector<Port>& declared);

// Returns each input's first axis if it has this size. A time-major input's second stands in.
std::vector<InputAxis> leading_axes(const std::vector<Port>& inputs, std::int64_t size);

// Returns where a sequence-first main input would have its batch, and the axes tied to that.
std::vector<InputAxis> second_axes(const std::vector<Port>& inputs);

// Returns the batch of a model that fixes it. It is 1 unless the graph suggests otherwise.
std::int64_t fixed_batch(const std::vector<Port>& declared, const Graph& graph);

}  // namespace infermeter
