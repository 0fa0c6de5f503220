#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <set>
#include <string>

#include <onnx/onnx_pb.h>

#include "base/system/files.hpp"
#include "base/tensors/tensor.hpp"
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

inline bool is_half(DType dtype) { return dtype == DType::float16 || dtype == DType::bfloat16; }

onnx::NodeProto cast_node(const std::string& input, const std::string& output, DType to);

// Turns every value of half precision into float32, which all operators take. The model's inputs
// and outputs keep their types, through casts that leave its nodes unsorted.
void widen_halves(onnx::ModelProto& model);

struct UnsignedEdges {
  MemoryFile model;
  std::set<std::string> names;
};

// Turns those `chosen` int8 tensors into uint8, 128 higher, that are an input which is only
// dequantised, or an output which is quantised. Returns nothing if the model has none.
std::optional<UnsignedEdges> with_unsigned_edges(const std::filesystem::path& file,
                                                 const std::set<std::string>& chosen);

}  // namespace infermeter::onnx_format
