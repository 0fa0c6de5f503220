#pragma once

#include <filesystem>
#include <functional>

#include "base/system/files.hpp"
#include "model/onnx/protos.hpp"

// These functions load, visit and save a model that is to be changed. Each throws Failure.
namespace infermeter::onnx_format {

// `load_graph` leaves external data where it is, and `load_whole` takes it into the message.
onnx::ModelProto load_graph(const std::filesystem::path& model);
onnx::ModelProto load_whole(const std::filesystem::path& model);
MemoryFile saved(const onnx::ModelProto& proto);

// Visits the graph, and every subgraph within it.
void for_each_graph(onnx::GraphProto& graph, const std::function<void(onnx::GraphProto&)>& visit);

// Visits the dense tensors that those graphs store, as initializers or as attributes.
void for_each_stored_tensor(onnx::GraphProto& graph,
                            const std::function<void(onnx::TensorProto&)>& visit);

}  // namespace infermeter::onnx_format
