#pragma once

#include <string>
#include <vector>

#include "model/graph.hpp"

namespace infermeter {

// A predictor learns from ONNX networks. This gives a graph of TFLite or OpenVINO their operators'
// names and their order of axes. Throws BadInput for a format that it cannot restate.
void restate_as_onnx(const std::string& format, Graph& graph, std::vector<Port>& inputs);

}  // namespace infermeter
