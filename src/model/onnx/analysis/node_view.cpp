#include "model/onnx/analysis/node_view.hpp"

namespace infermeter::onnx_format {
namespace {

const Value& nothing_known() {
  static const Value value;
  return value;
}

}  // namespace

Value Value::of_type(onnx::TypeProto type) {
  std::optional<Shape> shape = port_from("", type).shape();
  return {.type = std::move(type), .shape = std::move(shape)};
}

const Value& NodeView::input(int slot) const {
  return slot < std::ssize(inputs) && inputs[slot] != nullptr ? *inputs[slot] : nothing_known();
}

const Value& NodeView::output() const { return outputs.empty() ? nothing_known() : outputs[0]; }

std::optional<std::int64_t> NodeView::input_size(int slot, std::int64_t axis) const {
  const auto dimensions = port_from("", input(slot).type).dimensions;
  if (!dimensions || axis < -std::ssize(*dimensions) || axis >= std::ssize(*dimensions)) {
    return std::nullopt;
  }
  return (*dimensions)[axis < 0 ? axis + std::ssize(*dimensions) : axis].size;
}

std::optional<std::vector<Number>> NodeView::numbers(int slot) const {
  const std::optional<Tensor>& tensor = input(slot).contents;
  if (!tensor || !is_numeric(tensor->spec.dtype)) return std::nullopt;
  return numbers_of(*tensor);
}

}  // namespace infermeter::onnx_format
