// A file stores each tensor's shape, but only at its own input shapes, and 1 where a size is open.

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "base/error.hpp"
#include "model/shape_rules.hpp"
#include "model/tflite/network.hpp"

namespace infermeter::tflite_format {
namespace {

using View = const NodeView&;

template <typename Options>
const Options& require(const Options* options) {
  if (options == nullptr) throw std::out_of_range("the node has no options");
  return *options;
}

template <typename Options>
Options or_default(const Options* options) {
  return options == nullptr ? Options{} : *options;
}

// NHWC. `height` and `width` are what the window spans.
template <typename Options>
Shape slide(Shape input, const Options& options, std::int64_t height, std::int64_t width,
            std::int64_t channels) {
  const bool valid = options.padding == 1;
  const auto steps = [&](std::int64_t size, std::int64_t span, std::int64_t stride) {
    return window_positions(size, valid ? span : 1, stride);
  };
  return {input.at(0), steps(input.at(1), height, options.stride_h),
          steps(input.at(2), width, options.stride_w), channels};
}

template <typename Options>
Shape convolve(View view, const Options& options, std::size_t channel_axis) {
  const Shape& filter = view.shape(1);
  return slide(view.shape(0), options, (filter.at(1) - 1) * options.dilation_h + 1,
               (filter.at(2) - 1) * options.dilation_w + 1, filter.at(channel_axis));
}

Shape pool(View view) {
  const auto& options = require(view.node.options.AsPool());
  return slide(view.shape(0), options, options.height, options.width, view.shape(0).at(3));
}

Shape dense(View view) {
  const Shape& weights = view.shape(1);
  if (!or_default(view.node.options.AsDense()).keep_dims) {
    return {reshaped(view.shape(0), {-1, weights.at(1)}).at(0), weights.at(0)};
  }
  Shape shape = view.shape(0);
  shape.at(shape.size() - 1) = weights.at(0);
  return shape;
}

Shape matrix_product(View view) {
  const auto options = or_default(view.node.options.AsMatMul());
  const Shape& left = view.shape(0);
  const Shape& right = view.shape(1);
  const std::int64_t rows = left.at(left.size() - (options.adjoint_x ? 1 : 2));
  const std::int64_t columns = right.at(right.size() - (options.adjoint_y ? 2 : 1));
  if (std::min(left.size(), right.size()) < 2) throw std::out_of_range("not matrices");
  Shape shape = broadcast({left.begin(), left.end() - 2}, {right.begin(), right.end() - 2});
  shape.insert(shape.end(), {rows, columns});
  return shape;
}

Shape reshape(View view) {
  view.output().integers = view.input(0).integers;
  if (view.has_input(1) && view.input(1).integers) return reshaped(view.shape(0), view.integers(1));
  if (!view.has_input(1)) {
    const std::vector<int>& target = require(view.node.options.AsReshape()).shape;
    return reshaped(view.shape(0), {target.begin(), target.end()});
  }
  Shape target;
  for (const Dimension& dimension : view.output().declared.dimensions.value())
    target.push_back(dimension.size.value_or(-1));
  return reshaped(view.shape(0), target);
}

// The outputs of these two hold their inputs' integers, end to end.
void join_integers(View view, const Shape& shape) {
  Shape joined;
  for (std::size_t slot = 0; slot < view.node.inputs.size(); ++slot) {
    if (shape.size() != 1 || !view.input(slot).integers) return;
    joined.insert(joined.end(), view.integers(slot).begin(), view.integers(slot).end());
  }
  if (joined.size() <= 64) view.output().integers = joined;
}

Shape concatenate(View view) {
  std::vector<Shape> parts;
  for (std::size_t slot = 0; slot < view.node.inputs.size(); ++slot)
    parts.push_back(view.shape(slot));
  Shape shape = concatenated(parts, or_default(view.node.options.AsConcatenation()).axis);
  join_integers(view, shape);
  return shape;
}

Shape with_axis(Shape shape, std::int64_t axis, std::int64_t size) {
  shape.insert(shape.begin() + axis_of(axis, shape.size() + 1), size);
  return shape;
}

Shape pack(View view) {
  Shape shape = with_axis(view.shape(0), or_default(view.node.options.AsStack()).axis,
                          std::ssize(view.node.inputs));
  join_integers(view, shape);
  return shape;
}

Shape without_axes(const Shape& input, const Shape& axes, bool keep) {
  Shape shape = input;
  for (const std::int64_t axis : axes) shape[axis_of(axis, input.size())] = keep ? 1 : -1;
  std::erase(shape, -1);
  return shape;
}

Shape reduce(View view) {
  return without_axes(view.shape(0), view.integers(1),
                      or_default(view.node.options.AsReducer()).keep_dims);
}

Shape squeeze(View view) {
  const std::vector<int> axes = or_default(view.node.options.AsSqueeze()).axes;
  Shape shape = without_axes(view.shape(0), {axes.begin(), axes.end()}, false);
  if (axes.empty()) std::erase(shape, 1);
  return shape;
}

Shape pad(View view) {
  Shape shape = view.shape(0);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    shape[axis] = saturating_sum(shape[axis],
                                 view.integers(1).at(2 * axis) + view.integers(1).at(2 * axis + 1));
  }
  return shape;
}

Shape resize(View view) {
  return {view.shape(0).at(0), view.integers(1).at(0), view.integers(1).at(1), view.shape(0).at(3)};
}

Shape gather(View view, std::size_t table, std::size_t indices) {
  const auto options = or_default(view.node.options.AsGather());
  if (options.batch_dims != 0) throw std::out_of_range("no rule");
  Shape shape = view.shape(table);
  const auto at = shape.erase(shape.begin() + axis_of(options.axis, shape.size()));
  shape.insert(at, view.shape(indices).begin(), view.shape(indices).end());
  if (view.input(table).integers && view.input(indices).integers && view.shape(table).size() == 1) {
    Shape picked;
    for (const std::int64_t index : view.integers(indices))
      picked.push_back(view.integers(table).at(index));
    view.output().integers = picked;
  }
  return shape;
}

Shape strided_slice(View view) {
  const auto options = or_default(view.node.options.AsStridedSlice());
  if (options.ellipsis_mask != 0 || options.new_axis_mask != 0 || options.end_is_offset ||
      view.integers(1).size() > 30) {
    throw std::out_of_range("no rule");
  }
  Shape shape = view.shape(0);
  for (std::size_t axis = 0; axis < view.integers(1).size(); ++axis) {
    const auto is_set = [&](int mask) { return ((mask >> axis) & 1) != 0; };
    const std::int64_t size = shape.at(axis);
    const std::int64_t step = view.integers(3).at(axis);
    if (step <= 0) throw std::out_of_range("no rule");
    const auto bound = [&](std::int64_t index) {
      return std::clamp<std::int64_t>(index < 0 ? index + size : index, 0, size);
    };
    const std::int64_t begin = is_set(options.begin_mask) ? 0 : bound(view.integers(1)[axis]);
    std::int64_t end = is_set(options.end_mask) ? size : bound(view.integers(2).at(axis));
    if (is_set(options.shrink_mask)) end = begin + 1;
    shape[axis] =
        is_set(options.shrink_mask) ? -1 : std::max<std::int64_t>(end - begin + step - 1, 0) / step;
    if (shape.size() != 1 || !view.input(0).integers) continue;
    view.output().integers.emplace();
    for (std::int64_t i = begin; i < end; i += step)
      view.output().integers->push_back(view.integers(0).at(i));
  }
  std::erase(shape, -1);
  return shape;
}

Shape slice(View view) {
  Shape shape = view.shape(0);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const std::int64_t size = view.integers(2).at(axis);
    shape[axis] = size < 0 ? shape[axis] - view.integers(1).at(axis) : size;
  }
  return shape;
}

// Each of the outputs has this shape.
Shape split_evenly(View view) {
  Shape shape = view.shape(1);
  shape[axis_of(view.integers(0).at(0), shape.size())] /=
      std::max<std::int64_t>(std::ssize(view.node.outputs), 1);
  return shape;
}

Shape recur(View view) {
  Shape shape = view.shape(0);
  shape.at(shape.size() - 1) = view.output().stored_shape.at(shape.size() - 1);
  return shape;
}

using Rule = Shape (*)(View);

const std::map<std::string, Rule>& rules() {
  static const std::map<std::string, Rule> all = [] {
    std::map<std::string, Rule> table{
        {"BATCH_MATMUL", matrix_product},
        {"CONCATENATION", concatenate},
        {"CONV_2D",
         [](View view) { return convolve(view, require(view.node.options.AsConvolution()), 0); }},
        {"DEPTHWISE_CONV_2D",
         [](View view) { return convolve(view, require(view.node.options.AsDepthwise()), 3); }},
        {"EMBEDDING_LOOKUP", [](View view) { return gather(view, 1, 0); }},
        {"EXPAND_DIMS",
         [](View view) { return with_axis(view.shape(0), view.integers(1).at(0), 1); }},
        {"FULLY_CONNECTED", dense},
        {"GATHER", [](View view) { return gather(view, 0, 1); }},
        {"PACK", pack},
        {"RESHAPE", reshape},
        {"SHAPE",
         [](View view) {
           return Shape{std::ssize(view.output().integers.emplace(view.shape(0)))};
         }},
        {"SLICE", slice},
        {"SPLIT", split_evenly},
        {"SQUEEZE", squeeze},
        {"STRIDED_SLICE", strided_slice},
        {"TRANSPOSE", [](View view) { return permuted(view.shape(0), view.integers(1)); }},
        {"UNIDIRECTIONAL_SEQUENCE_LSTM", recur},
    };
    const auto add = [&](Rule rule, std::initializer_list<const char*> ops) {
      for (const char* op : ops) table[op] = rule;
    };
    add(pool, {"AVERAGE_POOL_2D", "L2_POOL_2D", "MAX_POOL_2D"});
    add(pad, {"MIRROR_PAD", "PAD", "PADV2"});
    add(resize, {"RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"});
    add(reduce,
        {"MEAN", "REDUCE_ALL", "REDUCE_ANY", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD", "SUM"});
    add([](View view) { return view.integers(0); }, {"FILL", "TRANSPOSE_CONV"});
    add([](View view) { return without_axes(view.shape(0), view.integers(1), false); },
        {"ARG_MAX", "ARG_MIN"});
    add(
        [](View view) {
          Shape shape;
          for (std::size_t slot = 0; slot < view.node.inputs.size(); ++slot)
            shape = broadcast(shape, view.shape(slot));
          return shape;
        },
        {"ABS",
         "ADD",
         "ADD_N",
         "CAST",
         "CEIL",
         "COS",
         "DENSIFY",
         "DEQUANTIZE",
         "DIV",
         "ELU",
         "EQUAL",
         "EXP",
         "FLOOR",
         "FLOOR_DIV",
         "FLOOR_MOD",
         "GELU",
         "GREATER",
         "GREATER_EQUAL",
         "HARD_SWISH",
         "L2_NORMALIZATION",
         "LEAKY_RELU",
         "LESS",
         "LESS_EQUAL",
         "LOCAL_RESPONSE_NORMALIZATION",
         "LOG",
         "LOGICAL_AND",
         "LOGICAL_NOT",
         "LOGICAL_OR",
         "LOGISTIC",
         "LOG_SOFTMAX",
         "MAXIMUM",
         "MINIMUM",
         "MUL",
         "NEG",
         "NOT_EQUAL",
         "POW",
         "PRELU",
         "QUANTIZE",
         "RELU",
         "RELU6",
         "RELU_0_TO_1",
         "RELU_N1_TO_1",
         "ROUND",
         "RSQRT",
         "SELECT_V2",
         "SIGN",
         "SIN",
         "SOFTMAX",
         "SQRT",
         "SQUARE",
         "SQUARED_DIFFERENCE",
         "SUB",
         "TANH",
         "ZEROS_LIKE"});
    return table;
  }();
  return all;
}

bool inputs_are_as_stored(View view) {
  return std::ranges::all_of(view.node.inputs, [&](int index) {
    return index < 0 || view.values[index].shape == view.values[index].stored_shape;
  });
}

}  // namespace

void infer_shapes(View view) {
  const bool as_stored = inputs_are_as_stored(view);
  std::optional<Shape> by_rule;
  try {
    if (!view.node.custom) by_rule = rules().at(view.node.op)(view);
  } catch (const BadInput& error) {
    if (!as_stored)
      throw BadInput("the input shapes do not fit {}: {}", view.describe(), error.what());
  } catch (const std::exception&) {  // There is no rule, or an operand is unknown.
  }
  if (by_rule && std::ranges::any_of(*by_rule, [](std::int64_t size) { return size < 0; }))
    by_rule.reset();
  for (const int index : view.node.outputs) {
    Value& output = view.values[index];
    output.shape = by_rule ? by_rule : as_stored ? output.declared.shape() : std::nullopt;
  }
}

}  // namespace infermeter::tflite_format
