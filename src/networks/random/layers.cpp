#include "networks/random/layers.hpp"

#include <algorithm>
#include <cmath>

namespace infermeter::networks::random {
namespace {

using Integer = std::int64_t;

// A uniform weight in ±s has the variance s²/3.
Value weights_for(Draft& draft, const Value& x, Shape shape, Integer terms) {
  return draft.weight(std::move(shape), 0, std::sqrt(3 / static_cast<float>(terms)) / x.magnitude);
}

Value bias(Draft& draft, Shape shape) { return draft.weight(std::move(shape), 0, 0.1F); }
Value scale(Draft& draft, Shape shape) { return draft.weight(std::move(shape), 1, 0.1F); }

Value normalised(Value x) {
  x.magnitude = 1;
  return x;
}

Shape for_each_channel(const Value& x) {
  Shape shape(x.shape.size(), 1);
  shape[0] = x.channels();
  return shape;
}

struct Placed {
  Shape window;
  Shape result;
  Attributes attributes;
};

// A filter shrinks, or is padded, where the input is too small for it.
Placed place(const Value& x, const Filter& filter) {
  Placed placed{.result = x.shape};
  Shape strides;
  Shape pads;
  for (std::size_t axis = 1; axis < x.shape.size(); ++axis) {
    const Integer length = x.shape[axis];
    Integer size = filter.only_along.value_or(axis) == axis ? filter.size : 1;
    if (!filter.is_padded && (size - 1) * filter.dilation >= length) size = 1;
    const Integer reach = (size - 1) * filter.dilation + 1;
    placed.window.push_back(size);
    strides.push_back(length >= 2 * filter.stride ? filter.stride : 1);
    pads.push_back(filter.is_padded ? reach / 2 : 0);
    placed.result[axis] = (length + 2 * pads.back() - reach) / strides.back() + 1;
  }
  const Shape one_side = pads;
  pads.insert(pads.end(), one_side.begin(), one_side.end());
  placed.attributes = {{"kernel_shape", placed.window}, {"strides", strides}, {"pads", pads}};
  return placed;
}

Value clip(Draft& draft, const Value& x) {
  return draft.map("Clip", {x, draft.scalar(0), draft.scalar(6)});
}

Value hard_swish(Draft& draft, const Value& x) {
  if (draft.opset() > 13) return draft.map("HardSwish", {x});
  if (draft.style().computes_shapes) {
    const Value gate = clip(draft, draft.map("Add", {x, draft.scalar(3)}));
    return draft.map("Div", {draft.map("Mul", {x, gate}), draft.scalar(6)});
  }
  return draft.map("Mul", {x, draft.map("HardSigmoid", {x}, {{"alpha", 1 / 6.0F}})});
}

}  // namespace

Value convolve(Draft& draft, Value x, Integer channels, Filter filter, bool has_bias) {
  if (draft.style().pads_apart && filter.is_padded && filter.stride == 2 && filter.size > 1) {
    x = pad(draft, x, filter.size / 2, filter.size / 2, "constant");
    filter.is_padded = false;
  }
  auto [window, result, attributes] = place(x, filter);
  attributes["group"] = filter.groups;
  attributes["dilations"] = Shape(window.size(), filter.dilation);
  result[0] = channels;
  const Integer terms = element_count(window) * x.channels() / filter.groups;
  window.insert(window.begin(), {channels, x.channels() / filter.groups});
  std::vector inputs{x, weights_for(draft, x, window, terms)};
  if (has_bias) inputs.push_back(bias(draft, {channels}));
  return draft.product(draft.node("Conv", inputs, result, attributes), terms);
}

Value batch_norm(Draft& draft, const Value& x) {
  const Shape shape{x.channels()};
  const float variance = x.magnitude * x.magnitude;
  return draft.node("BatchNormalization",
                    {x, scale(draft, shape), bias(draft, shape), bias(draft, shape),
                     draft.weight(shape, variance, variance / 10)},
                    x.shape);
}

Value conv_norm(Draft& draft, const Value& x, Integer channels, const Filter& filter) {
  const Style::Norm norm = draft.style().norm;
  Value y = convolve(draft, x, channels, filter, norm == Style::Norm::folded);
  if (norm == Style::Norm::folded) return y;
  if (norm == Style::Norm::added_bias)
    return draft.map("Add", {y, bias(draft, for_each_channel(y))});
  if (norm == Style::Norm::batch) return batch_norm(draft, y);
  return draft.map("InstanceNormalization", {y, scale(draft, {channels}), bias(draft, {channels})});
}

Value conv_unit(Draft& draft, const Value& x, Integer channels, const Filter& filter) {
  return activate(draft, conv_norm(draft, x, channels, filter));
}

Value pool(Draft& draft, const char* op, const Value& x, Filter filter) {
  // OpenVINO refuses a window that is larger than its input.
  if (x.shape[1] < filter.size || x.width() < filter.size) filter.size = 1;
  auto [window, result, attributes] = place(x, filter);
  if (std::string_view(op) == "AveragePool")
    attributes["count_include_pad"] = Integer{draft.style().computes_shapes ? 1 : 0};
  Value y = draft.node(op, {x}, result, attributes);
  y.magnitude = x.magnitude;
  return y;
}

Value global_pool(Draft& draft, const Value& x) {
  if (draft.opset() >= 20)
    return reduce(draft, "ReduceMean", x, x.shape.size() > 2 ? Shape{2, 3} : Shape{2});
  Value y = draft.map("GlobalAveragePool", {x});
  y.shape = for_each_channel(x);
  return y;
}

Value upsample(Draft& draft, const Value& x) {
  const Shape doubled{x.channels(), 2 * x.shape[1], 2 * x.width()};
  if (draft.chance(0.25)) {
    const Integer size = draft.pick({2, 4});
    const Value filters =
        weights_for(draft, x, {x.channels(), x.channels(), size, size}, x.channels() * size);
    return draft.product(draft.node("ConvTranspose", {x, filters}, doubled,
                                    {{"strides", Shape{2, 2}},
                                     {"pads", Shape(4, size / 2 - 1)},
                                     {"kernel_shape", Shape{size, size}}}),
                         x.channels() * size * size / 4);
  }
  const Value scales =
      draft.node("Constant", {}, {4}, {{"value_floats", std::vector<float>{1, 1, 2, 2}}});
  Value y = draft.map("Resize", {x, {}, scales},
                      {{"mode", std::string(draft.pick({"nearest", "nearest", "linear"}))}});
  y.shape = doubled;
  return y;
}

Value squeeze_and_excite(Draft& draft, const Value& x) {
  const Value narrow = convolve(draft, global_pool(draft, x), draft.rounded(x.channels() / 4), {});
  const Value wide = convolve(draft, draft.map("Relu", {narrow}), x.channels(), {});
  return draft.map("Mul", {x, draft.map(draft.pick({"Sigmoid", "HardSigmoid"}), {wide})});
}

Value pad(Draft& draft, const Value& x, Integer before, Integer after, const char* mode) {
  const std::size_t rank = x.shape.size() + 1;
  Shape pads(2 * rank);
  Shape shape = x.shape;
  for (std::size_t axis = 2; axis < rank; ++axis) {
    pads[axis] = before;
    pads[rank + axis] = after;
    shape[axis - 1] += before + after;
  }
  Value y = draft.map("Pad", {x, draft.integers(pads)}, {{"mode", std::string(mode)}});
  y.shape = shape;
  return y;
}

Value gelu(Draft& draft, const Value& x) {
  if (draft.opset() >= 20) return draft.map("Gelu", {x});
  Value curve;
  if (draft.style().multiple > 4) {
    curve = draft.map("Erf", {draft.map("Div", {x, draft.scalar(std::sqrt(2.0F))})});
  } else {
    const Value cube = draft.map("Pow", {x, draft.scalar(3)});
    const Value sum = draft.map("Add", {x, draft.map("Mul", {cube, draft.scalar(0.044715F)})});
    curve = draft.map("Tanh", {draft.map("Mul", {sum, draft.scalar(0.7978846F)})});
  }
  const Value doubled = draft.map("Mul", {x, draft.map("Add", {curve, draft.scalar(1)})});
  return draft.map("Mul", {doubled, draft.scalar(0.5F)});
}

Value activate(Draft& draft, const Value& x) {
  using enum Style::Activation;
  switch (draft.style().activation) {
    case relu:
      return draft.map("Relu", {x});
    case relu6:
      return clip(draft, x);
    case leaky:
      return draft.map("LeakyRelu", {x}, {{"alpha", 0.1F}});
    case prelu:
      return draft.map("PRelu", {x, draft.weight(for_each_channel(x), 0.2F, 0.1F)});
    case Style::Activation::hard_swish:
      return draft.chance(0.3) ? draft.map("Relu", {x}) : random::hard_swish(draft, x);
    case swish:
      return draft.map("Mul", {x, draft.map("Sigmoid", {x})});
    case Style::Activation::gelu:
      return random::gelu(draft, x);
    case other:
      break;
  }
  if (draft.chance(0.3)) return draft.map(draft.pick({"Max", "Min"}), {x, draft.scalar(0)});
  return draft.map(draft.pick({"Tanh", "Sigmoid", "Elu", "Softplus", "Abs", "Neg"}), {x});
}

Value add(Draft& draft, const Value& a, const Value& b) {
  Value sum = draft.map("Add", {a, b});
  sum.magnitude += b.magnitude;
  return sum;
}

Value reduce(Draft& draft, const char* op, const Value& x, const Shape& axes) {
  const bool are_axes_an_input = draft.opset() >= 18 || std::string_view(op) == "ReduceSum";
  Value y = are_axes_an_input ? draft.map(op, {x, draft.integers(axes)})
                              : draft.map(op, {x}, {{"axes", axes}});
  for (const Integer axis : axes) y.shape.at(axis < 0 ? std::ssize(y.shape) + axis : axis - 1) = 1;
  return y;
}

Value dense(Draft& draft, const Value& x, Integer outputs, bool has_bias) {
  const Integer terms = x.width();
  Shape shape = x.shape;
  shape.back() = outputs;
  if (shape.size() == 1 && draft.style().norm != Style::Norm::added_bias) {
    const Value matrix = weights_for(draft, x, {outputs, terms}, terms);
    return draft.product(
        draft.node("Gemm", {x, matrix, bias(draft, shape)}, shape, {{"transB", Integer{1}}}),
        terms);
  }
  const Value y = draft.product(
      draft.node("MatMul", {x, weights_for(draft, x, {terms, outputs}, terms)}, shape), terms);
  return has_bias ? draft.map("Add", {y, bias(draft, {outputs})}) : y;
}

Value layer_norm(Draft& draft, const Value& x) {
  const Value gain = scale(draft, {x.width()});
  const Value shift = bias(draft, {x.width()});
  if (draft.opset() >= 17) return normalised(draft.map("LayerNormalization", {x, gain, shift}));
  const Value centred = draft.map("Sub", {x, reduce(draft, "ReduceMean", x, {-1})});
  const Value variance =
      reduce(draft, "ReduceMean", draft.map("Pow", {centred, draft.scalar(2)}), {-1});
  const Value deviation = draft.map("Sqrt", {draft.map("Add", {variance, draft.scalar(1e-5F)})});
  const Value scaled = draft.map("Mul", {draft.map("Div", {centred, deviation}), gain});
  return normalised(draft.map("Add", {scaled, shift}));
}

Value sizes_with_batch(Draft& draft, const Value& x, const Shape& sample) {
  const Value sizes = draft.node("Shape", {x}, {});
  Value batch;
  if (draft.style().pads_apart) {
    batch = draft.map("Slice", {sizes, draft.integers({0}), draft.integers({1})});
  } else {
    batch = draft.map("Unsqueeze",
                      {draft.map("Gather", {sizes, draft.integer(0)}), draft.integers({0})});
  }
  return draft.map("Concat", {batch, draft.integers(sample)}, {{"axis", Integer{0}}});
}

Value reshape(Draft& draft, const Value& x, const Shape& shape) {
  Shape with_batch = shape;
  with_batch.insert(with_batch.begin(), 0);
  Value y =
      draft.map("Reshape", {x, draft.style().computes_shapes ? sizes_with_batch(draft, x, shape)
                                                             : draft.integers(with_batch)});
  y.shape = shape;
  return y;
}

Value flatten(Draft& draft, const Value& x) {
  const Shape flat{element_count(x.shape)};
  if (draft.chance(0.4)) return reshape(draft, x, flat);
  Value y = draft.map("Flatten", {x});
  y.shape = flat;
  return y;
}

Value transpose(Draft& draft, const Value& x, const Shape& order) {
  Value y = draft.map("Transpose", {x}, {{"perm", order}});
  for (std::size_t axis = 1; axis < order.size(); ++axis)
    y.shape[axis - 1] = x.shape.at(order[axis] - 1);
  return y;
}

Value concat(Draft& draft, const std::vector<Value>& parts, Integer axis) {
  Value y = draft.map("Concat", parts, {{"axis", axis}});
  y.shape.at(axis - 1) = 0;
  for (const Value& part : parts) {
    y.shape[axis - 1] += part.shape[axis - 1];
    y.magnitude = std::max(y.magnitude, part.magnitude);
  }
  return y;
}

Value slice(Draft& draft, const Value& x, Integer axis, Integer start, Integer end) {
  Value y = draft.map("Slice",
                      {x, draft.integers({start}), draft.integers({end}), draft.integers({axis})});
  y.shape.at(axis - 1) = end - start;
  return y;
}

std::vector<Value> split_evenly(Draft& draft, const Value& x, Integer axis, Integer parts) {
  const Integer size = x.shape.at(axis - 1) / parts;
  std::vector<Value> results{
      draft.map("Split", {x, draft.integers(Shape(parts, size))}, {{"axis", axis}})};
  results[0].shape[axis - 1] = size;
  while (std::ssize(results) < parts) results.push_back(draft.further_result(results[0]));
  return results;
}

Value classify(Draft& draft, Value x) {
  if (draft.chance(0.15)) x = draft.map(draft.pick({"Identity", "Dropout"}), {x});
  x = dense(draft, x, draft.between(2, 2000));
  return draft.chance(0.4) ? draft.map(draft.pick({"Softmax", "Softmax", "LogSoftmax"}), {x}) : x;
}

}  // namespace infermeter::networks::random
