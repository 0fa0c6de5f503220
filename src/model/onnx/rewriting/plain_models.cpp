#include "model/onnx/rewriting/plain_models.hpp"

#include <fmt/core.h>

#include "base/random.hpp"
#include "model/onnx/protos.hpp"

namespace infermeter::onnx_format {
namespace {

class PlainModel {
 public:
  explicit PlainModel(const Shape& input) {
    // These versions are old enough for every runtime that reads ONNX.
    model_.set_ir_version(7);
    model_.add_opset_import()->set_version(13);
    graph_.set_name("plain");
    declare(*graph_.add_input(), "x", input);
  }

  template <typename Value>
  std::string store(DType type, const Shape& shape, const std::vector<Value>& values) {
    std::string name = fmt::format("w{}", graph_.initializer_size());
    std::string bytes(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(Value));
    *graph_.add_initializer() = proto_from({{name, type, shape}, Blob(std::move(bytes))});
    return name;
  }

  std::string add(const char* op, const std::vector<std::string>& inputs) {
    onnx::NodeProto& node = *graph_.add_node();
    node.set_op_type(op);
    node.set_name(fmt::format("n{}", graph_.node_size()));
    node.add_output(node.name());
    for (const std::string& input : inputs) node.add_input(input);
    return node.name();
  }

  // OpenCV does not take a window's size from its weights.
  std::string convolve(const std::string& image, const std::string& weights) {
    std::string result = add("Conv", {image, weights});
    onnx::AttributeProto& window = *graph_.mutable_node()->rbegin()->add_attribute();
    window.set_name("kernel_shape");
    window.set_type(onnx::AttributeProto::INTS);
    for (int axis = 0; axis < 2; ++axis) window.add_ints(1);
    return result;
  }

  MemoryFile finish(const std::string& output, const Shape& shape) {
    declare(*graph_.add_output(), output, shape);
    MemoryFile file;
    file.append(model_.SerializeAsString());
    return file;
  }

 private:
  static void declare(onnx::ValueInfoProto& value, const std::string& name, const Shape& shape) {
    value.set_name(name);
    *value.mutable_type() = type_from(DType::float32, shape);
  }

  onnx::ModelProto model_;
  onnx::GraphProto& graph_ = *model_.mutable_graph();
};

}  // namespace

// Each output is a mean of the inputs, so no value grows or fades.
MemoryFile convolution_chain(int size, const std::vector<int>& channels, DType type) {
  PlainModel model({1, channels[0], size, size});
  const auto on_grid = [&](const std::string& real) {
    if (type != DType::int8) return real;
    const std::string scale = model.store(DType::float32, {}, std::vector{1.0F / 255});
    const std::string zero = model.store(DType::uint8, {}, std::vector<std::uint8_t>(1));
    return model.add("DequantizeLinear",
                     {model.add("QuantizeLinear", {real, scale, zero}), scale, zero});
  };
  Random random(0);
  std::string image = on_grid("x");
  for (std::size_t i = 1; i < channels.size(); ++i) {
    const Shape shape{channels[i], channels[i - 1], 1, 1};
    const float step = 1 / static_cast<float>(channels[i - 1]);
    std::vector<float> values(element_count(shape));
    for (float& value : values) value = 2 * random.uniform() * step;
    const std::string weights =
        type != DType::int8
            ? model.store(type, shape, values)
            : model.add("DequantizeLinear",
                        {model.store(type, shape, std::vector<std::int8_t>(values.size(), 1)),
                         model.store(DType::float32, {}, std::vector{step}),
                         model.store(type, {}, std::vector<std::int8_t>(1))});
    image = on_grid(model.convolve(image, weights));
  }
  return model.finish(image, {1, channels.back(), size, size});
}

MemoryFile one_relu(int elements) {
  constexpr int width = 1024;
  const Shape shape{1, 16, elements / width / 16, width};
  PlainModel model(shape);
  return model.finish(model.add("Relu", {"x"}), shape);
}

}  // namespace infermeter::onnx_format
