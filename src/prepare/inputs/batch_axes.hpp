#pragma once

#include <vector>

#include "model/inputs/axis_trace.hpp"

// Where a batch may lie, going by the names and sizes of a model's edges.
namespace infermeter {

bool is_named_batch(const Dimension& dimension);
bool is_batch_letter(const Dimension& dimension);  // "N" or "B".

// The first input of two or more dimensions, if there is one.
std::optional<std::size_t> main_input(const std::vector<Port>& inputs);

// Those that pass for an open batch dimension. The main input's comes first.
std::vector<InputAxis> open_batch_axes(const std::vector<Port>& declared);

// The first axis of each input that has this size there. A time-major input's second stands in.
std::vector<InputAxis> leading_axes(const std::vector<Port>& inputs, std::int64_t size);

// Where the main input would have its batch if it were sequence-first, and the axes tied to that.
std::vector<InputAxis> second_axes(const std::vector<Port>& inputs);

// Of a model without an open batch dimension. It is 1 unless the graph suggests otherwise.
std::int64_t fixed_batch(const std::vector<Port>& declared, const Graph& graph);

}  // namespace infermeter
