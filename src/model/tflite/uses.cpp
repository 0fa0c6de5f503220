// These rules say what each operator does with its operands' values and axes.

#include "base/text.hpp"
#include "model/tflite/network.hpp"

namespace infermeter::tflite_format {
namespace {

using View = const NodeView&;

// Returns the operand whose values set the size of the result.
std::optional<std::size_t> sizing_operand(const std::string& op) {
  if (op == "FILL" || op.starts_with("RANDOM_")) return 0;
  if (op == "SLICE") return 2;
  if (op.starts_with("RESIZE_") || has({"BROADCAST_TO", "RANGE", "RESHAPE", "TILE", "TOPK_V2"}, op))
    return 1;
  return std::nullopt;
}

std::optional<bool> is_time_major(const Node& node) {
  const schema::OptionsUnion& options = node.options;
  if (node.op == "UNIDIRECTIONAL_SEQUENCE_LSTM")
    return or_default(options.AsSequenceLstm()).time_major;
  if (node.op == "UNIDIRECTIONAL_SEQUENCE_RNN")
    return or_default(options.AsSequenceRnn()).time_major;
  if (node.op == "BIDIRECTIONAL_SEQUENCE_LSTM")
    return or_default(options.AsTwoWayLstm()).time_major;
  if (node.op == "BIDIRECTIONAL_SEQUENCE_RNN") return or_default(options.AsTwoWayRnn()).time_major;
  return std::nullopt;
}

}  // namespace

std::optional<Shape> working_axes(View view) {
  const std::string& op = view.node.op;
  const schema::OptionsUnion& options = view.node.options;
  if (const auto time_major = is_time_major(view.node)) return Shape{*time_major ? 0 : 1};
  if (op == "BATCH_MATMUL") {
    const auto adjoint = or_default(options.AsMatMul());
    return Shape{adjoint.adjoint_x ? -2 : -1, adjoint.adjoint_y ? -1 : -2};
  }
  if (op == "FULLY_CONNECTED") return Shape{-1, -1};
  if (op == "GATHER") return Shape{or_default(options.AsGather()).axis};
  if (has({"L2_NORMALIZATION", "LOG_SOFTMAX", "SOFTMAX", "TOPK_V2"}, op)) return Shape{-1};
  const bool takes_axes = op.starts_with("REDUCE_") || op.starts_with("ARG_") ||
                          has({"CUMSUM", "MEAN", "REVERSE_V2", "SUM", "TRANSPOSE"}, op);
  return takes_axes && view.has_input(1) ? view.input(1).integers : std::nullopt;
}

void add_uses(View view, std::vector<Use>& uses) {
  const std::string& op = view.node.op;
  const auto use = [&](std::size_t slot, Use::Role role, std::int64_t high = 0) {
    if (!view.has_input(slot) || view.node.outputs.empty()) return;
    uses.push_back({view.input(slot).declared.name, role, 0, high, {view.name()}, view.describe()});
  };
  const auto index = [&](std::size_t slot, std::size_t table, std::int64_t axis) {
    if (!view.has_input(table)) return;
    const Shape& sizes = view.input(table).stored_shape;
    if (axis < 0) axis += std::ssize(sizes);
    if (axis >= 0 && axis < std::ssize(sizes)) use(slot, Use::Role::index, sizes[axis] - 1);
  };
  const auto* gather = view.node.options.AsGather();
  if (op == "GATHER") index(1, 0, gather == nullptr ? 0 : gather->axis);
  if (op == "GATHER_ND") index(1, 0, 0);
  if (op == "EMBEDDING_LOOKUP") index(0, 1, 0);
  if (op == "ONE_HOT" && view.has_input(1) && view.input(1).integers && !view.integers(1).empty()) {
    use(0, Use::Role::index, view.integers(1)[0] - 1);
  }
  if (has({"DIV", "FLOOR_DIV", "FLOOR_MOD"}, op)) use(1, Use::Role::divisor);
  if (const auto slot = sizing_operand(op)) use(*slot, Use::Role::extent);
  if (has({"CAST", "EXPAND_DIMS", "GATHER", "PAD", "RESHAPE", "SLICE", "SQUEEZE", "STRIDED_SLICE",
           "TILE", "TRANSPOSE"},
          op)) {
    use(0, Use::Role::passes);
  }
  const bool joins = has({"CONCATENATION", "PACK"}, op);
  const bool computes = has({"ADD", "SUB", "MUL", "SELECT", "SELECT_V2", "MINIMUM", "MAXIMUM"}, op);
  for (std::size_t slot = 0; (joins || computes) && slot < view.node.inputs.size(); ++slot) {
    use(slot, joins ? Use::Role::passes : Use::Role::transforms);
  }
}

}  // namespace infermeter::tflite_format
