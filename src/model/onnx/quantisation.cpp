#include "model/onnx/quantisation.hpp"

#include <algorithm>

#include "model/onnx/protos.hpp"

namespace infermeter::onnx_format {
namespace {

std::optional<Number> stored_number(const onnx::GraphProto& graph, const std::string& name) {
  const auto stored = std::ranges::find(graph.initializer(), name, &onnx::TensorProto::name);
  const std::optional<Tensor> tensor =
      stored == graph.initializer().end() ? std::nullopt : tensor_from(*stored);
  if (!tensor || !is_numeric(tensor->spec.dtype) || element_count(tensor->spec.shape) != 1)
    return std::nullopt;
  return element_at(tensor->spec.dtype, tensor->bytes.view(), 0);
}

}  // namespace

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
