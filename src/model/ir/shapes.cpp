// An IR has every port's shape, but only at its own input shapes, and -1 where a size is open.

#include <algorithm>

#include "base/text.hpp"
#include "model/ir/values.hpp"
#include "model/operator_table.hpp"
#include "model/shapes/shape_rules.hpp"

namespace infermeter::ir_format {
namespace {

using View = const LayerView&;

KnownTensor reshape(View view) {
  const Shape input = view.shape(0);
  const std::vector<Dimension>& stored = view.layer.outputs.at(0).dimensions.value();
  Shape target;
  if (view.input(1).integers) {
    target = view.integers(1);
    for (std::size_t axis = 0; axis < target.size() && view.layer.is_set("special_zero"); ++axis)
      target[axis] = target[axis] == 0 ? input.at(axis) : target[axis];
  } else if (view.input(0).is_stale || view.input(1).is_stale) {
    throw std::out_of_range("the target is unknown");
  } else {
    for (const Dimension& dimension : stored) target.push_back(dimension.size.value_or(-1));
  }
  // When it resizes a model, OpenVINO frees the fixed targets of these two kinds.
  if (view.input(0).is_stale && stored.size() == 1) target = {-1};
  if (view.input(0).is_stale && stored.size() == 2 && view.layer.feeds_matrix_product)
    target = {-1, stored[1].size.value()};
  return {reshaped(input, target), view.input(0).integers};
}

KnownTensor squeeze(View view) {
  Shape shape = view.shape(0);
  if (view.inputs.size() < 2 || view.integers(1).empty()) {
    std::erase(shape, 1);
  } else {
    Shape axes = view.integers(1);
    std::erase_if(axes, [&](std::int64_t axis) { return shape[axis_of(axis, shape.size())] != 1; });
    shape = without_axes(shape, axes, false);
  }
  return {shape, view.input(0).integers};
}

KnownTensor unsqueeze(View view) {
  Shape shape = view.shape(0);
  std::set<std::int64_t> axes;
  for (const std::int64_t axis : view.integers(1))
    axes.insert(axis_of(axis, shape.size() + view.integers(1).size()));
  for (const std::int64_t axis : axes) shape = with_axis(shape, axis, 1);
  return {shape, view.input(0).integers};
}

KnownTensor transpose(View view) {
  const Shape shape = view.shape(0);
  if (view.integers(1).empty()) return {{shape.rbegin(), shape.rend()}};
  return {permuted(shape, view.integers(1))};
}

KnownTensor concatenate(View view) {
  std::vector<KnownTensor> parts;
  for (std::size_t slot = 0; slot < view.inputs.size(); ++slot) parts.push_back(view.known(slot));
  return joined(parts, view.layer.number("axis"));
}

std::int64_t batch_axes(const Layer& layer) {
  return layer.text("batch_dims").empty() ? 0 : layer.number("batch_dims");
}

KnownTensor slice(View view) {
  const std::size_t rank = view.shape(0).size();
  StridedSlice range{Shape(rank, 0), view.shape(0), Shape(rank, 1)};
  for (std::int64_t i = 0; i < std::ssize(view.integers(1)); ++i) {
    const std::int64_t axis = axis_of(view.inputs.size() > 4 ? view.integers(4).at(i) : i, rank);
    range.begin[axis] = view.integers(1)[i];
    range.end[axis] = view.integers(2).at(i);
    range.steps[axis] = view.integers(3).at(i);
  }
  return sliced(view.known(0), range);
}

KnownTensor strided_slice(View view) {
  const auto mask = [&](const char* key) {
    std::uint64_t bits = 0;
    const Shape flags = view.layer.text(key).empty() ? Shape{} : view.layer.numbers(key);
    for (std::size_t i = 0; i < std::min<std::size_t>(flags.size(), 64); ++i)
      bits |= static_cast<std::uint64_t>(flags[i] != 0) << i;
    return bits;
  };
  const Shape steps = view.inputs.size() > 3 ? view.integers(3) : Shape(view.integers(1).size(), 1);
  return sliced(view.known(0),
                {view.integers(1), view.integers(2), steps, mask("begin_mask"), mask("end_mask"),
                 mask("ellipsis_mask"), mask("new_axis_mask"), mask("shrink_axis_mask")});
}

KnownTensor expand(View view) {
  const std::string mode = view.layer.text("mode");
  if (mode == "explicit") return {view.integers(1)};
  return spread(view.known(0), mode == "bidirectional" ? broadcast(view.shape(0), view.integers(1))
                                                       : view.integers(1));
}

KnownTensor pad(View view) {
  Shape shape = view.shape(0);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    shape[axis] = saturating_sum(
        shape[axis], saturating_sum(view.integers(1).at(axis), view.integers(2).at(axis)));
  }
  return {shape};
}

KnownTensor reduce(View view) {
  KnownTensor result{without_axes(view.shape(0), view.integers(1), view.layer.is_set("keep_dims"))};
  if (view.layer.type == "ReduceProd" && view.input(0).integers && element_count(result.shape) == 1)
    result.integers = Shape{element_count(view.integers(0))};
  return result;
}

// Blocks of the later axes move to the batch or the channels, or back.
KnownTensor move_blocks(View view) {
  const std::string& type = view.layer.type;
  const bool by_batch = contains(type, "Batch");
  Shape shape = view.shape(0);
  const std::size_t store = by_batch ? 0 : 1;
  for (std::size_t axis = store + 1; axis < shape.size(); ++axis) {
    const std::int64_t block =
        by_batch ? view.integers(1).at(axis) : view.layer.number("block_size");
    const std::int64_t margins =
        by_batch ? saturating_sum(view.integers(2).at(axis), view.integers(3).at(axis)) : 0;
    if (block < 1) throw std::out_of_range("an empty block");
    const bool from_space = type.starts_with("Space");
    shape[axis] = from_space ? saturating_sum(shape[axis], margins) / block
                             : saturating_sum(saturating_product(shape[axis], block), -margins);
    shape[store] = from_space ? saturating_product(shape[store], block) : shape[store] / block;
  }
  return {shape};
}

KnownTensor elementwise(View view) {
  Shape shape;
  for (std::size_t slot = 0; slot < view.inputs.size(); ++slot)
    shape = broadcast(shape, view.shape(slot));
  return {shape};
}

KnownTensor select(View view) {
  const KnownTensor otherwise = combined({{}, Shape{1}}, view.known(0), '-');
  return combined(combined(view.known(0), view.known(1), '*'),
                  combined(otherwise, view.known(2), '*'), '+');
}

using Rule = KnownTensor (*)(View);

const Rule* find_rule(const std::string& op) {
  static const OperatorTable<Rule> rules{
      {concatenate, "Concat"},
      {expand, "Broadcast"},
      {move_blocks, "BatchToSpace DepthToSpace SpaceToBatch SpaceToDepth"},
      {pad, "Pad"},
      {reduce,
       "ReduceL1 ReduceL2 ReduceLogicalAnd ReduceLogicalOr ReduceMax ReduceMean ReduceMin "
       "ReduceProd ReduceSum"},
      {reshape, "Reshape"},
      {select, "Select"},
      {slice, "Slice"},
      {squeeze, "Squeeze"},
      {strided_slice, "StridedSlice"},
      {transpose, "Transpose"},
      {unsqueeze, "Unsqueeze"},
      {[](View v) {
         return picked(v.known(0), v.known(1), v.integers(2).at(0), batch_axes(v.layer));
       },
       "Gather"},
      {[](View v) {
         return KnownTensor{gathered_by_coordinates(v.shape(0), v.shape(1), batch_axes(v.layer))};
       },
       "GatherND"},
      {[](View v) { return KnownTensor{v.shape(1)}; }, "GatherElements"},
      {[](View v) {
         return KnownTensor{with_axis(v.shape(0), v.layer.number("axis"), v.integers(1).at(0))};
       },
       "OneHot"},
      {[](View v) { return KnownTensor{v.integers(0)}; }, "RandomUniform"},
      {[](View v) {
         return counted(v.integers(0).at(0), v.integers(1).at(0), v.integers(2).at(0));
       },
       "Range"},
      {[](View v) {
         return KnownTensor{{std::ssize(v.shape(0))}, v.shape(0)};
       },
       "ShapeOf"},
      {[](View v) { return KnownTensor{tiled(v.shape(0), v.integers(1))}; }, "Tile"},
      // A state has the value of its operand when it is reset.
      {[](View v) { return v.known(0); }, "Assign Convert ConvertLike Identity ReadValue"},
      {[](View v) { return KnownTensor{v.shape(0)}; },
       "Abs Acos Asin Atan BatchNormInference Ceiling Clamp Cos Cosh CumSum Elu Erf Exp "
       "FakeConvert FakeQuantize Floor GRN Gelu GroupNormalization HSigmoid HSwish HardSigmoid "
       "IsFinite IsInf IsNaN LRN Log LogSoftmax LogicalNot MVN Mish Negative NormalizeL2 PReLU "
       "PRelu ReLU Relu Reverse ReverseSequence Roll Round ScatterElementsUpdate ScatterNDUpdate "
       "ScatterUpdate Selu ShuffleChannels Sigmoid Sign Sin Sinh SliceScatter SoftMax SoftPlus "
       "SoftSign Softmax Sqrt Swish Tan Tanh"},
      {elementwise,
       "BitwiseAnd BitwiseOr Greater GreaterEqual Less LessEqual LogicalAnd LogicalOr LogicalXor "
       "Mod NotEqual Power SquaredDifference"}};
  return rules.find(op);
}

// Returns no results where there is no rule.
std::vector<KnownTensor> results_of(View view) {
  static const std::map<std::string, char> arithmetic{
      {"Add", '+'},      {"Subtract", '-'}, {"Multiply", '*'}, {"Divide", '/'},
      {"FloorMod", '%'}, {"Minimum", '<'},  {"Maximum", '>'},  {"Equal", '='}};
  const Layer& layer = view.layer;
  const std::string& type = layer.type;
  if (const Rule* rule = find_rule(type)) return {(*rule)(view)};
  if (type == "Divide" && !is_integer(layer.outputs.at(0).dtype)) return {elementwise(view)};
  if (arithmetic.contains(type))
    return {combined(view.known(0), view.known(1), arithmetic.at(type))};
  if (type == "VariadicSplit")
    return parted(view.known(0), view.integers(1).at(0), view.integers(2));
  if (type != "Split" && type != "TopK") return layer_results(view);
  Shape shape = view.shape(0);
  const std::int64_t axis =
      axis_of(type == "TopK" ? layer.number("axis") : view.integers(1).at(0), shape.size());
  if (type == "Split") {
    const std::int64_t parts = std::max<std::int64_t>(std::ssize(layer.outputs), 1);
    return parted(view.known(0), axis, Shape(parts, shape[axis] / parts));
  }
  shape[axis] = std::min(shape[axis], view.integers(1).at(0));
  return {{shape}, {shape}};
}

// Operands that cannot fit give no results either. OpenVINO reports those when it loads the model.
std::vector<KnownTensor> known_results(View view) try {
  return view.layer.is_standard ? results_of(view) : std::vector<KnownTensor>{};
} catch (const std::exception&) {
  return {};
}

}  // namespace

void infer_shapes(View view, std::vector<Value>& outputs) {
  const bool is_stale = std::ranges::any_of(view.inputs, &Value::is_stale);
  const std::vector<KnownTensor> results = known_results(view);
  for (std::size_t slot = 0; slot < outputs.size(); ++slot) {
    Value& output = outputs[slot];
    const std::optional<Shape> stored = output.port.shape();
    const auto fits = [&](const Dimension& dimension, std::int64_t size) {
      return size >= 0 && (is_stale || dimension.size.value_or(size) == size);
    };
    std::vector<Dimension>& dimensions = output.port.dimensions.value();
    if (slot < results.size() && std::ranges::equal(dimensions, results[slot].shape, fits)) {
      output.port.set_shape(results[slot].shape);
      output.integers = results[slot].integers;
    } else if (is_stale) {
      for (Dimension& dimension : dimensions) dimension.size.reset();
    }
    // A small tensor may hold sizes, which change while its own shape does not.
    output.is_stale = is_stale && (!stored || output.port.shape() != stored ||
                                   element_count(*stored) <= most_known_integers);
  }
}

}  // namespace infermeter::ir_format
