#include "networks/to_onnx.hpp"

#include <cstring>

#include "base/random.hpp"
#include "model/onnx/protos.hpp"
#include "model/onnx/reader.hpp"

namespace infermeter::networks {
namespace {

// Old enough for every runtime that reads ONNX.
constexpr int opset_version = 13;
constexpr int ir_version = 7;

void declare(onnx::ValueInfoProto& value, const std::string& name, const Shape& sample_shape) {
  Port port{.dtype = DType::float32};
  port.set_shape(sample_shape);
  port.dimensions->insert(port.dimensions->begin(), {.name = "batch"});
  value.set_name(name);
  *value.mutable_type() = onnx_format::type_from(port);
}

void add_node(onnx::NodeProto& proto, const Node& node) {
  proto.set_op_type(node.op);
  proto.set_name(node.name);
  proto.add_output(node.name);
  for (const std::string& input : node.inputs) proto.add_input(input);
  for (const auto& [name, value] : node.attributes) {
    onnx::AttributeProto& attribute = *proto.add_attribute();
    attribute.set_name(name);
    if (const auto* integer = std::get_if<std::int64_t>(&value)) {
      attribute.set_type(onnx::AttributeProto::INT);
      attribute.set_i(*integer);
    } else if (const auto* real = std::get_if<float>(&value)) {
      attribute.set_type(onnx::AttributeProto::FLOAT);
      attribute.set_f(*real);
    } else {
      attribute.set_type(onnx::AttributeProto::INTS);
      for (const std::int64_t item : std::get<Shape>(value)) attribute.add_ints(item);
    }
  }
}

onnx::ModelProto without_weights(const Blueprint& blueprint) {
  onnx::ModelProto model;
  model.set_ir_version(ir_version);
  model.set_producer_name("infermeter");
  model.add_opset_import()->set_version(opset_version);
  onnx::GraphProto& graph = *model.mutable_graph();
  graph.set_name(blueprint.name);
  declare(*graph.add_input(), blueprint.input, {3, blueprint.resolution, blueprint.resolution});
  declare(*graph.add_output(), blueprint.nodes.back().name, {blueprint.classes});
  for (const Node& node : blueprint.nodes) add_node(*graph.add_node(), node);
  for (const Weight& weight : blueprint.weights) {
    *graph.add_initializer() =
        onnx_format::proto_from({{weight.name, DType::float32, weight.shape}});
  }
  return model;
}

std::string draw_values(const Weight& weight, Random random) {
  std::string bytes(byte_size(DType::float32, weight.shape), '\0');
  for (std::size_t at = 0; at < bytes.size(); at += sizeof(float)) {
    const float value = weight.centre + weight.spread * (2 * random.uniform() - 1);
    std::memcpy(&bytes[at], &value, sizeof value);
  }
  return bytes;
}

}  // namespace

std::shared_ptr<const Model> structure_of(const Blueprint& blueprint) {
  return onnx_format::model_from(without_weights(blueprint));
}

std::string serialise(const Blueprint& blueprint, std::uint64_t seed) {
  onnx::ModelProto model = without_weights(blueprint);
  // Streams count down from the top, and those of inputs up from zero.
  std::uint64_t stream = 0;
  for (int i = 0; i < model.graph().initializer_size(); ++i) {
    model.mutable_graph()->mutable_initializer(i)->set_raw_data(
        draw_values(blueprint.weights[i], Random(seed, --stream)));
  }
  return model.SerializeAsString();
}

}  // namespace infermeter::networks
