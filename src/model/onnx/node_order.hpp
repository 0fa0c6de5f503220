#pragma once

#include <set>
#include <string>

#include "model/onnx/protos.hpp"

namespace infermeter::onnx_format {

// Puts producers before their consumers, in subgraphs too, and otherwise keeps the file's order.
// ONNX requires this, but edited models break it and runtimes forgive them. Throws BadInput for
// a cycle, or for a tensor that nothing produces.
void sort_nodes(onnx::GraphProto& graph);

// Returns the names that the node's subgraphs read from outside themselves.
std::set<std::string> captures_of(const onnx::NodeProto& node);

}  // namespace infermeter::onnx_format
