#pragma once

#include "model/flow.hpp"
#include "record/record.hpp"

namespace infermeter {

// Whether a kernel of this type only changes a tensor's layout, type or place.
bool is_conversion(std::string_view op);
// Whether a node of this type works element by element, so that it can be fused into another.
bool is_elementwise(std::string_view op);

// The one that gives some nodes their name: that with the most MACs, or else the first that does
// more than convert.
std::size_t principal_of(const Flow& flow, const std::vector<std::size_t>& nodes);

// The part of a layer's bytes that does not depend on the model's inputs.
std::int64_t weight_bytes_of(const Flow& flow, const std::vector<std::size_t>& nodes);

// Sets what follows from the model: names, types, MACs and bytes.
void describe_nodes(Layer& layer, const Flow& flow, const std::vector<std::size_t>& nodes,
                    std::size_t named, std::int64_t batch);

}  // namespace infermeter
