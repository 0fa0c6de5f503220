#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <onnx/onnx_pb.h>

#include "base/tensors/quantisation.hpp"
#include "base/tensors/tensor.hpp"
#include "model/graph.hpp"

// These functions convert between ONNX's messages and our plain types.
namespace infermeter::onnx_format {

// Tensors up to this size keep their values, since they may describe shapes.
constexpr std::int64_t small_tensor_elements = 1024;

TensorSpec spec_from(const onnx::TensorProto& proto);
// Returns nothing unless the message holds exactly the data that its shape calls for.
std::optional<Tensor> tensor_from(const onnx::TensorProto& proto);
onnx::TensorProto proto_from(const Tensor& tensor);

Port port_from(const std::string& name, const onnx::TypeProto& type);
onnx::TypeProto type_from(const Port& port);
onnx::TypeProto type_from(DType dtype, const std::optional<Shape>& shape = {});

// Returns nothing unless the graph has a whole initializer of that name.
std::optional<Tensor> stored_tensor(const onnx::GraphProto& graph, const std::string& name);

const onnx::AttributeProto* find_attribute(const onnx::NodeProto& node, std::string_view name);
std::int64_t int_attribute(const onnx::NodeProto& node, std::string_view name,
                           std::int64_t fallback);

// A node without a name goes by its first output's.
std::string node_name(const onnx::NodeProto& node);
std::string describe_node(const onnx::NodeProto& node);  // Returns "Conv 'stem'".

// Finds the grid of an input or output that a (De)QuantizeLinear node with one scale touches.
std::optional<Quantisation> quantisation_of(const onnx::GraphProto& graph, const std::string& name);

}  // namespace infermeter::onnx_format
