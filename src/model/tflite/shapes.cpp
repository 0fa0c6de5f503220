// A file stores each tensor's shape, but only at its own input shapes, and 1 where a size is open.

#include <algorithm>
#include <map>

#include "base/error.hpp"
#include "model/operator_table.hpp"
#include "model/shapes/shape_rules.hpp"
#include "model/tflite/network.hpp"

namespace infermeter::tflite_format {
namespace {

using View = const NodeView&;

KnownTensor reshape(View view) {
  Shape target;
  if (view.has_input(1) && view.input(1).integers) {
    target = view.integers(1);
  } else if (const auto* options = view.node.options.AsReshape();
             options != nullptr && !view.has_input(1)) {
    target.assign(options->shape.begin(), options->shape.end());
  } else {
    for (const Dimension& dimension : view.output().declared.dimensions.value())
      target.push_back(dimension.size.value_or(-1));
  }
  return {reshaped(view.shape(0), target), view.input(0).integers};
}

KnownTensor concatenate(View view) {
  const bool stacks = view.node.op == "PACK";
  const int axis = stacks ? or_default(view.node.options.AsStack()).axis
                          : or_default(view.node.options.AsConcatenation()).axis;
  std::vector<KnownTensor> parts;
  for (std::size_t slot = 0; slot < view.node.inputs.size(); ++slot) {
    parts.push_back(view.known(slot));
    if (stacks) parts.back().shape = with_axis(parts.back().shape, axis, 1);
  }
  return joined(parts, axis);
}

KnownTensor reduce(View view) {
  KnownTensor result{without_axes(view.shape(0), view.integers(1),
                                  or_default(view.node.options.AsReducer()).keep_dims)};
  if (view.node.op == "REDUCE_PROD" && view.input(0).integers && element_count(result.shape) == 1)
    result.integers = Shape{element_count(view.integers(0))};
  return result;
}

KnownTensor squeeze(View view) {
  const std::vector<int> axes = or_default(view.node.options.AsSqueeze()).axes;
  Shape shape = without_axes(view.shape(0), {axes.begin(), axes.end()}, false);
  if (axes.empty()) std::erase(shape, 1);
  return {shape, view.input(0).integers};
}

// Returns the sum of the two entries that the operand has for an axis.
std::int64_t margins(View view, std::size_t slot, std::size_t axis) {
  return saturating_sum(view.integers(slot).at(2 * axis), view.integers(slot).at(2 * axis + 1));
}

KnownTensor pad(View view) {
  Shape shape = view.shape(0);
  for (std::size_t axis = 0; axis < shape.size(); ++axis)
    shape[axis] = saturating_sum(shape[axis], margins(view, 1, axis));
  return {shape};
}

std::int64_t exact_quotient(std::int64_t size, std::int64_t block) {
  if (block < 1 || size % block != 0) throw BadInput("{} is no multiple of {}", size, block);
  return size / block;
}

// A converter writes a dilated convolution as a plain one between these two.
KnownTensor move_blocks_by_batch(View view) {
  const bool to_batch = view.node.op == "SPACE_TO_BATCH_ND";
  Shape shape = view.shape(0);
  for (std::size_t axis = 0; axis < view.integers(1).size(); ++axis) {
    const std::int64_t block = view.integers(1)[axis];
    std::int64_t& size = shape.at(axis + 1);
    size = to_batch ? exact_quotient(saturating_sum(size, margins(view, 2, axis)), block)
                    : saturating_sum(saturating_product(size, block), -margins(view, 2, axis));
    shape[0] = to_batch ? saturating_product(shape[0], block) : exact_quotient(shape[0], block);
  }
  return {shape};
}

KnownTensor move_blocks_by_depth(View view) {
  const bool to_depth = view.node.op == "SPACE_TO_DEPTH";
  const std::int64_t block = to_depth ? or_default(view.node.options.AsBlocks()).size
                                      : or_default(view.node.options.AsBlocksToSpace()).size;
  const auto shrunk = to_depth ? exact_quotient : saturating_product;
  const auto grown = to_depth ? saturating_product : exact_quotient;
  const Shape& input = view.shape(0);
  return {{input.at(0), shrunk(input.at(1), block), shrunk(input.at(2), block),
           grown(input.at(3), block * block)}};
}

KnownTensor resize(View view) {
  return {
      {view.shape(0).at(0), view.integers(1).at(0), view.integers(1).at(1), view.shape(0).at(3)}};
}

KnownTensor gather(View view) {
  const auto options = or_default(view.node.options.AsGather());
  return picked(view.known(0), view.known(1), options.axis, options.batch_dims);
}

KnownTensor strided_slice(View view) {
  const auto options = or_default(view.node.options.AsStrides());
  const auto bits = [](int mask) { return static_cast<std::uint32_t>(mask); };
  Shape end = view.integers(2);
  for (std::size_t axis = 0; options.end_is_offset && axis < end.size(); ++axis)
    end[axis] = saturating_sum(end[axis], view.integers(1).at(axis));
  return sliced(view.known(0), {view.integers(1), end, view.integers(3), bits(options.begin_mask),
                                bits(options.end_mask), bits(options.ellipsis_mask),
                                bits(options.new_axis_mask), bits(options.shrink_mask)});
}

KnownTensor slice(View view) {
  StridedSlice range{view.integers(1), {}, Shape(view.integers(1).size(), 1)};
  for (std::size_t axis = 0; axis < range.begin.size(); ++axis) {
    const std::int64_t size = view.integers(2).at(axis);
    range.end.push_back(size < 0 ? view.shape(0).at(axis)
                                 : saturating_sum(range.begin[axis], size));
  }
  return sliced(view.known(0), range);
}

KnownTensor one_hot(View view) {
  return {with_axis(view.shape(0), or_default(view.node.options.AsOneHot()).axis,
                    view.integers(1).at(0))};
}

KnownTensor real_fourier_transform(View view) {
  Shape shape = view.shape(0);
  shape.at(shape.size() - 2) = view.integers(1).at(0);
  shape.back() = view.integers(1).at(1) / 2 + 1;
  return {shape};
}

KnownTensor elementwise(View view) {
  Shape shape;
  for (std::size_t slot = 0; slot < view.node.inputs.size(); ++slot)
    shape = broadcast(shape, view.shape(slot));
  return {shape};
}

using Rule = KnownTensor (*)(View);

KnownTensor list_of(const Shape& values) { return {{std::ssize(values)}, values}; }

const Rule* find_rule(const std::string& op) {
  static const OperatorTable<Rule> rules{
      {concatenate, "CONCATENATION PACK"},
      {gather, "GATHER"},
      {move_blocks_by_batch, "BATCH_TO_SPACE_ND SPACE_TO_BATCH_ND"},
      {move_blocks_by_depth, "DEPTH_TO_SPACE SPACE_TO_DEPTH"},
      {one_hot, "ONE_HOT"},
      {pad, "MIRROR_PAD PAD PADV2"},
      {real_fourier_transform, "RFFT2D"},
      {reduce, "ARG_MAX ARG_MIN MEAN REDUCE_ALL REDUCE_ANY REDUCE_MAX REDUCE_MIN REDUCE_PROD SUM"},
      {reshape, "RESHAPE"},
      {resize, "RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR"},
      {slice, "SLICE"},
      {squeeze, "SQUEEZE"},
      {strided_slice, "STRIDED_SLICE"},
      {[](View v) { return list_of(broadcast(v.integers(0), v.integers(1))); }, "BROADCAST_ARGS"},
      {[](View v) { return spread(v.known(0), v.integers(1)); }, "BROADCAST_TO"},
      {[](View v) { return v.known(0); }, "CAST"},
      {[](View v) { return picked(v.known(1), v.known(0), 0, 0); }, "EMBEDDING_LOOKUP"},
      {[](View v) {
         return KnownTensor{with_axis(v.shape(0), v.integers(1).at(0), 1), v.input(0).integers};
       },
       "EXPAND_DIMS"},
      {[](View v) { return spread(v.known(1), v.integers(0)); }, "FILL"},
      {[](View v) { return KnownTensor{gathered_by_coordinates(v.shape(0), v.shape(1), 0)}; },
       "GATHER_ND"},
      {[](View v) { return KnownTensor{v.integers(0)}; }, "RANDOM_STANDARD_NORMAL RANDOM_UNIFORM"},
      {[](View v) {
         return counted(v.integers(0).at(0), v.integers(1).at(0), v.integers(2).at(0));
       },
       "RANGE"},
      {[](View v) {
         return KnownTensor{{}, Shape{std::ssize(v.shape(0))}};
       },
       "RANK"},
      {[](View v) { return KnownTensor{v.integers(2)}; }, "SCATTER_ND"},
      {[](View v) { return KnownTensor{v.shape(1)}; }, "SELECT"},
      {[](View v) { return list_of(v.shape(0)); }, "SHAPE"},
      {[](View v) { return KnownTensor{tiled(v.shape(0), v.integers(1))}; }, "TILE"},
      {[](View v) { return KnownTensor{permuted(v.shape(0), v.integers(1))}; }, "TRANSPOSE"},
      {[](View v) { return KnownTensor{v.shape(0)}; },
       "CUMSUM DYNAMIC_UPDATE_SLICE FAKE_QUANT MATRIX_SET_DIAG REVERSE_SEQUENCE REVERSE_V2"},
      {elementwise,
       "ABS ADD_N ATAN2 BITWISE_XOR CEIL COMPLEX_ABS COS DENSIFY DEQUANTIZE DIV ELU EQUAL EXP "
       "FLOOR GELU GREATER GREATER_EQUAL HARD_SWISH IMAG L2_NORMALIZATION LEAKY_RELU LESS "
       "LESS_EQUAL LOCAL_RESPONSE_NORMALIZATION LOG LOGICAL_AND LOGICAL_NOT LOGICAL_OR LOGISTIC "
       "LOG_SOFTMAX NEG NOT_EQUAL POW PRELU QUANTIZE REAL RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1 "
       "RIGHT_SHIFT ROUND RSQRT SELECT_V2 SIGN SIN SOFTMAX SQRT SQUARE SQUARED_DIFFERENCE TANH "
       "ZEROS_LIKE"}};
  return rules.find(op);
}

std::vector<KnownTensor> split_results(View view) {
  const std::string& op = view.node.op;
  const std::size_t count = view.node.outputs.size();
  if (op == "SPLIT_V") return parted(view.known(0), view.integers(2).at(0), view.integers(1));
  if (op == "SPLIT") {
    const std::int64_t axis = axis_of(view.integers(0).at(0), view.shape(1).size());
    return parted(view.known(1), axis,
                  Shape(count, exact_quotient(view.shape(1)[axis], std::ssize(view.node.outputs))));
  }
  const int axis = or_default(view.node.options.AsUnstack()).axis;
  std::vector<KnownTensor> parts = parted(view.known(0), axis, Shape(count, 1));
  for (KnownTensor& part : parts) part.shape = without_axes(part.shape, {axis}, false);
  return parts;
}

// Returns no results where there is no rule.
std::vector<KnownTensor> results_of(View view) {
  static const std::map<std::string, char> arithmetic{
      {"ADD", '+'},       {"SUB", '-'},     {"MUL", '*'},    {"FLOOR_DIV", '/'},
      {"FLOOR_MOD", '%'}, {"MINIMUM", '<'}, {"MAXIMUM", '>'}};
  const std::string& op = view.node.op;
  if (const Rule* rule = find_rule(op)) return {(*rule)(view)};
  if (arithmetic.contains(op)) return {combined(view.known(0), view.known(1), arithmetic.at(op))};
  if (op == "SPLIT" || op == "SPLIT_V" || op == "UNPACK") return split_results(view);
  if (op != "TOPK_V2") return layer_results(view);
  Shape shape = view.shape(0);
  shape.at(shape.size() - 1) = view.integers(1).at(0);
  return {{shape}, {shape}};
}

bool inputs_are_as_stored(View view) {
  return std::ranges::all_of(view.node.inputs, [&](int index) {
    return index < 0 || view.values[index].shape == view.values[index].stored_shape;
  });
}

}  // namespace

void infer_shapes(View view) {
  const bool as_stored = inputs_are_as_stored(view);
  std::vector<KnownTensor> results;
  try {
    if (!view.node.custom) results = results_of(view);
  } catch (const BadInput& error) {
    if (!as_stored)
      throw BadInput("the input shapes do not fit {}: {}", view.describe(), error.what());
  } catch (const std::exception&) {  // An operand is unknown.
  }
  for (std::size_t slot = 0; slot < view.node.outputs.size(); ++slot) {
    Value& output = view.output(slot);
    const bool follows =
        slot < results.size() &&
        std::ranges::all_of(results[slot].shape, [](auto size) { return size >= 0; });
    output.shape = as_stored ? output.declared.shape() : std::nullopt;
    if (!follows) continue;
    output.shape = results[slot].shape;
    const DType dtype = output.declared.dtype;
    if (dtype == DType::int32 || dtype == DType::int64) output.integers = results[slot].integers;
  }
}

}  // namespace infermeter::tflite_format
