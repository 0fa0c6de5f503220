#pragma once

#include <map>
#include <string>
#include <vector>

#include "model/graph.hpp"

namespace onnx {
class ModelProto;
}

namespace infermeter::onnx_format {

// Model::analyse, for a model whose nodes are sorted. The model itself is not changed.
Graph analyse_model(const onnx::ModelProto& model, const std::vector<Port>& inputs,
                    const std::map<std::string, Tensor>& values);

}  // namespace infermeter::onnx_format
