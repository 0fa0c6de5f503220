// These rules say what each layer does with its operands' values and axes.

#include "base/text.hpp"
#include "model/ir/values.hpp"

namespace infermeter::ir_format {
namespace {

using View = const LayerView&;

// The axis may count from the end.
std::optional<std::int64_t> size_along(View view, std::size_t slot, std::int64_t axis) {
  const std::optional<Shape> shape = view.input(slot).port.shape();
  if (shape && axis < 0) axis += std::ssize(*shape);
  if (!shape || axis < 0 || axis >= std::ssize(*shape)) return std::nullopt;
  return (*shape)[axis];
}

}  // namespace

std::optional<Shape> working_axes(View view) try {
  const Layer& layer = view.layer;
  const std::string& type = layer.type;
  if (type == "MatMul")
    return Shape{layer.is_set("transpose_a") ? -2 : -1, layer.is_set("transpose_b") ? -1 : -2};
  if (is_recurrent(type) && type.ends_with("Sequence")) return Shape{1};
  if (has({"GatherElements", "LogSoftmax", "SoftMax", "Softmax", "TopK"}, type))
    return layer.numbers("axis");
  if (type == "Gather") return view.integers(2);
  if (type == "ScatterUpdate" || type == "ScatterElementsUpdate") return view.integers(3);
  if (type.starts_with("Reduce") ||
      has({"CumSum", "MVN", "NormalizeL2", "Reverse", "Transpose"}, type))
    return view.integers(1);
  return std::nullopt;
} catch (const std::exception&) {  // The operand is absent, or is computed from the data.
  return std::nullopt;
}

void add_uses(View view, const Operator& node, std::vector<Use>& uses) {
  using Role = Use::Role;
  const std::string& type = node.op;
  if (node.inputs.empty() || node.outputs.empty()) return;
  const auto use = [&](std::size_t slot, Use::Role role, std::int64_t high = 0) {
    if (slot < node.inputs.size())
      uses.push_back(
          {node.inputs[slot], role, 0, high, {node.outputs[0].name}, view.layer.describe()});
  };
  if (has({"Broadcast", "Convert", "Gather", "Reshape", "Slice", "Squeeze", "StridedSlice", "Tile",
           "Transpose", "Unsqueeze"},
          type))
    use(0, Role::passes);
  const bool computes = has({"Add", "Maximum", "Minimum", "Multiply", "Subtract"}, type);
  for (std::size_t slot = 0; (computes || type == "Concat") && slot < node.inputs.size(); ++slot)
    use(slot, computes ? Role::transforms : Role::passes);
  if (has({"Divide", "FloorMod", "Mod"}, type)) use(1, Role::divisor);
  if (has({"Broadcast", "Interpolate", "Range", "Reshape", "Tile", "TopK"}, type))
    use(1, Role::extent);
  if (type == "Loop" || type == "RandomUniform") use(0, Role::extent);
  if (type == "Gather" || type == "GatherElements" || type.starts_with("Embedding")) {
    const Shape axes = node.axes.value_or(Shape{});
    if (const auto size = size_along(view, 0, axes.empty() ? 0 : axes[0]))
      use(1, Role::index, *size - 1);
  }
  if (is_recurrent(type) && type.ends_with("Sequence")) {
    if (const auto steps = size_along(view, 0, 1))
      use(weights_slot(type).value() - 1, Role::length, *steps);
  }
}

}  // namespace infermeter::ir_format
