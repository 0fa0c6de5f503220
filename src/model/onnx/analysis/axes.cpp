#include <algorithm>
#include <map>
#include <numeric>

#include "base/text.hpp"
#include "model/onnx/analysis/rules.hpp"
#include "model/onnx/protos.hpp"

namespace infermeter::onnx_format {
namespace {

std::optional<Shape> listed_axes(const NodeView& view, std::string_view attribute) {
  const onnx::AttributeProto* list = find_attribute(view.node, attribute);
  return list == nullptr ? std::nullopt
                         : std::optional(Shape(list->ints().begin(), list->ints().end()));
}

std::optional<Shape> operand_axes(const NodeView& view, int slot) {
  const auto numbers = view.numbers(slot);
  if (!numbers || view.input(slot).dtype() == DType::uint64 ||
      !is_integer(view.input(slot).dtype()))
    return std::nullopt;
  return Shape(numbers->begin(), numbers->end());
}

// Lists the first input's axes from `first` on.
std::optional<Shape> axes_from(const NodeView& view, std::int64_t first) {
  const std::optional<Shape>& shape = view.input(0).shape;
  if (!shape) return std::nullopt;
  const std::int64_t rank = std::ssize(*shape);
  first = std::clamp<std::int64_t>(first < 0 ? first + rank : first, 0, rank);
  Shape axes(rank - first);
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

std::optional<Shape> reduced_axes(const NodeView& view) {
  std::optional<Shape> axes =
      view.has_input(1) ? operand_axes(view, 1) : listed_axes(view, "axes").value_or(Shape{});
  const bool reduces_all =
      axes && axes->empty() && int_attribute(view.node, "noop_with_empty_axes", 0) == 0;
  return reduces_all ? axes_from(view, 0) : axes;
}

std::optional<Shape> transposed_order(const NodeView& view) {
  if (auto order = listed_axes(view, "perm")) return order;
  std::optional<Shape> order = axes_from(view, 0);
  if (order) std::ranges::reverse(*order);
  return order;
}

std::optional<Shape> fourier_axes(const NodeView& view, int opset) {
  if (view.has_input(2)) return operand_axes(view, 2);
  return Shape{int_attribute(view.node, "axis", opset < 20 ? 1 : -2)};
}

// Before opset 13, a softmax flattens every axis from the named one on.
std::optional<Shape> softmax_axes(const NodeView& view, int opset) {
  if (opset < 13) return axes_from(view, int_attribute(view.node, "axis", 1));
  return Shape{int_attribute(view.node, "axis", -1)};
}

Shape contracted_axes(const onnx::NodeProto& node) {
  return {int_attribute(node, "transA", 0) != 0 ? -2 : -1,
          int_attribute(node, "transB", 0) != 0 ? -1 : -2};
}

}  // namespace

std::optional<Shape> working_axes(const NodeView& view, int opset) {
  static const std::map<std::string, std::int64_t> default_axes{
      {"ArgMax", 0},           {"ArgMin", 0},  {"Gather", 0},          {"GatherElements", 0},
      {"LpNormalization", -1}, {"Scatter", 0}, {"ScatterElements", 0}, {"TopK", -1}};
  const std::string& op = view.op();
  const auto attribute = [&](std::string_view name, std::int64_t fallback) {
    return int_attribute(view.node, name, fallback);
  };
  if (default_axes.contains(op)) return Shape{attribute("axis", default_axes.at(op))};
  if (op.starts_with("Reduce")) return reduced_axes(view);
  if (op == "Transpose") return transposed_order(view);
  if (op == "CumSum" || op == "CumProd") return operand_axes(view, 1);
  if (op == "GatherND") return Shape{attribute("batch_dims", 0)};
  if (op == "GatherBlockQuantized") return Shape{attribute("gather_axis", 0)};
  if (op == "DFT") return fourier_axes(view, opset);
  if (op.ends_with("Softmax") || op == "Hardmax") return softmax_axes(view, opset);
  if (op.ends_with("LayerNormalization") || op == "RMSNormalization")
    return contains(op, "Embed") ? std::nullopt : axes_from(view, attribute("axis", -1));
  if (op.ends_with("LSTM") || op == "GRU" || op == "RNN") return Shape{attribute("layout", 0)};
  if (contains(op, "Gemm") || contains(op, "MatMul")) return contracted_axes(view.node);
  // Without a state, a scan only maps its body over the entries.
  if (op == "Scan" && attribute("num_scan_inputs", 0) < view.node.input_size()) {
    const Shape axes = listed_axes(view, "scan_input_axes").value_or(Shape{});
    return Shape{axes.empty() ? 0 : axes.back()};
  }
  return std::nullopt;
}

}  // namespace infermeter::onnx_format
