#include "model/onnx/protos.hpp"

#include <algorithm>
#include <set>

#include <fmt/core.h>

namespace infermeter::onnx_format {
namespace {

// A typed field gives each element a whole entry, of which a narrow type uses the low bytes.
template <typename Field>
void append_entries(const Field& field, std::size_t element_bytes, std::string& bytes) {
  for (const auto& entry : field) {
    bytes.append(reinterpret_cast<const char*>(&entry), std::min(element_bytes, sizeof entry));
  }
}

Dimension dimension_from(const onnx::TensorShapeProto::Dimension& proto) {
  // Exporters write these for "open", and mean no tie between dimensions.
  static const std::set<std::string> placeholders{"?", "None", "-1", "unk", "unknown"};
  if (proto.has_dim_value() && proto.dim_value() >= 0) return {proto.dim_value()};
  return {.name = placeholders.contains(proto.dim_param()) ? "" : proto.dim_param()};
}

std::optional<Number> stored_number(const onnx::GraphProto& graph, const std::string& name) {
  const std::optional<Tensor> tensor = stored_tensor(graph, name);
  if (!tensor || !is_numeric(tensor->spec.dtype) || element_count(tensor->spec.shape) != 1)
    return std::nullopt;
  return element_at(tensor->spec.dtype, tensor->bytes.view(), 0);
}

}  // namespace

TensorSpec spec_from(const onnx::TensorProto& proto) {
  return {
      proto.name(), dtype_numbered(proto.data_type()), {proto.dims().begin(), proto.dims().end()}};
}

std::optional<Tensor> tensor_from(const onnx::TensorProto& proto) {
  Tensor tensor{spec_from(proto)};
  const DType dtype = tensor.spec.dtype;
  const Shape& shape = tensor.spec.shape;
  if (dtype == DType::unknown || std::ranges::any_of(shape, [](auto size) { return size < 0; })) {
    return std::nullopt;
  }
  if (dtype == DType::string) {
    if (proto.string_data_size() != element_count(shape)) return std::nullopt;
    tensor.strings.assign(proto.string_data().begin(), proto.string_data().end());
    return tensor;
  }
  std::string bytes = proto.raw_data();
  if (bytes.empty()) {
    const std::size_t element_bytes = (bits_per_element(dtype) + 7) / 8;
    append_entries(proto.float_data(), element_bytes, bytes);
    append_entries(proto.int32_data(), element_bytes, bytes);
    append_entries(proto.int64_data(), element_bytes, bytes);
    append_entries(proto.double_data(), element_bytes, bytes);
    append_entries(proto.uint64_data(), element_bytes, bytes);
  }
  if (std::ssize(bytes) != byte_size(dtype, shape)) return std::nullopt;
  tensor.bytes = Blob(std::move(bytes));
  return tensor;
}

onnx::TensorProto proto_from(const Tensor& tensor) {
  onnx::TensorProto proto;
  proto.set_name(tensor.spec.name);
  proto.set_data_type(static_cast<int>(tensor.spec.dtype));
  for (const std::int64_t size : tensor.spec.shape) proto.add_dims(size);
  for (const std::string& text : tensor.strings) proto.add_string_data(text);
  if (tensor.spec.dtype != DType::string) proto.set_raw_data(std::string(tensor.bytes.view()));
  return proto;
}

Port port_from(const std::string& name, const onnx::TypeProto& type) {
  // Runtimes take a plain tensor for an optional one.
  const onnx::TypeProto& held = type.has_optional_type() ? type.optional_type().elem_type() : type;
  Port port{name, dtype_numbered(held.tensor_type().elem_type())};
  if (held.has_sequence_type()) port.kind = "sequence";
  if (held.has_map_type()) port.kind = "map";
  if (held.has_sparse_tensor_type()) port.kind = "sparse tensor";
  if (held.tensor_type().has_shape()) {
    port.dimensions.emplace();
    for (const auto& dimension : held.tensor_type().shape().dim()) {
      port.dimensions->push_back(dimension_from(dimension));
    }
  }
  return port;
}

onnx::TypeProto type_from(const Port& port) {
  onnx::TypeProto type;
  type.mutable_tensor_type()->set_elem_type(static_cast<int>(port.dtype));
  if (!port.dimensions) return type;
  onnx::TensorShapeProto* shape = type.mutable_tensor_type()->mutable_shape();
  for (const auto& [size, name] : *port.dimensions) {
    auto* dimension = shape->add_dim();
    if (size) {
      dimension->set_dim_value(*size);
    } else if (!name.empty()) {
      dimension->set_dim_param(name);
    }
  }
  return type;
}

onnx::TypeProto type_from(DType dtype, const std::optional<Shape>& shape) {
  Port port{.dtype = dtype};
  if (shape) port.set_shape(*shape);
  return type_from(port);
}

std::optional<Tensor> stored_tensor(const onnx::GraphProto& graph, const std::string& name) {
  const auto stored = std::ranges::find(graph.initializer(), name, &onnx::TensorProto::name);
  return stored == graph.initializer().end() ? std::nullopt : tensor_from(*stored);
}

const onnx::AttributeProto* find_attribute(const onnx::NodeProto& node, std::string_view name) {
  for (const onnx::AttributeProto& attribute : node.attribute()) {
    if (attribute.name() == name) return &attribute;
  }
  return nullptr;
}

std::int64_t int_attribute(const onnx::NodeProto& node, std::string_view name,
                           std::int64_t fallback) {
  const onnx::AttributeProto* attribute = find_attribute(node, name);
  return attribute == nullptr ? fallback : attribute->i();
}

std::string node_name(const onnx::NodeProto& node) {
  return node.name().empty() && node.output_size() > 0 ? node.output(0) : node.name();
}

std::string describe_node(const onnx::NodeProto& node) {
  const std::string domain = node.domain().empty() ? "" : node.domain() + ":";
  return fmt::format("{}{} '{}'", domain, node.op_type(), node_name(node));
}

std::optional<Quantisation> quantisation_of(const onnx::GraphProto& graph,
                                            const std::string& name) {
  for (const onnx::NodeProto& node : graph.node()) {
    const bool dequantises = node.op_type() == "DequantizeLinear";
    if ((!dequantises && node.op_type() != "QuantizeLinear") || node.input_size() < 2 ||
        node.output_size() < 1)
      continue;
    if (node.output(0) != name && !(dequantises && node.input(0) == name)) continue;
    const auto scale = stored_number(graph, node.input(1));
    const auto zero =
        node.input_size() > 2 && !node.input(2).empty() ? stored_number(graph, node.input(2)) : 0;
    if (!scale || !zero || !(*scale > 0) || !std::isfinite(*scale) ||
        !can_hold(DType::int32, *zero))
      return std::nullopt;
    return Quantisation{static_cast<double>(*scale), static_cast<std::int64_t>(*zero)};
  }
  return std::nullopt;
}

}  // namespace infermeter::onnx_format
