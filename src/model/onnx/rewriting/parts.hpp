#pragma once

#include <functional>

#include <onnx/onnx_pb.h>

namespace infermeter::onnx_format {

// Visits the graph, and every subgraph within it.
void for_each_graph(onnx::GraphProto& graph, const std::function<void(onnx::GraphProto&)>& visit);

// Visits the dense tensors that those graphs store, as initializers or as attributes.
void for_each_stored_tensor(onnx::GraphProto& graph,
                            const std::function<void(onnx::TensorProto&)>& visit);

}  // namespace infermeter::onnx_format
