#include "model/caffe/layers.hpp"

#include <cmath>
#include <map>

#include "base/error.hpp"
#include "base/text.hpp"
#include "model/shapes/shape_rules.hpp"

namespace infermeter::caffe_format {
namespace {

using Layer = const schema::Layer&;
using Inputs = const std::vector<Shape>&;
using Weights = std::vector<Stored>;

Shape part_of(const Shape& shape, std::int64_t begin, std::int64_t end) {
  if (begin > end || end > std::ssize(shape))
    throw BadInput("{} has no axes {} to {}", format_shape(shape), begin, end);
  return {shape.begin() + begin, shape.begin() + end};
}

Shape with_part(const Shape& shape, std::int64_t begin, std::int64_t end, const Shape& part) {
  Shape result = part_of(shape, 0, begin);
  const Shape rest = part_of(shape, end, std::ssize(shape));
  result.insert(result.end(), part.begin(), part.end());
  result.insert(result.end(), rest.begin(), rest.end());
  return result;
}

// The weights have He's scale, which keeps the activations' size through a ReLU.
Weights product_weights(const Shape& shape, std::int64_t fan_in, bool has_bias,
                        std::int64_t outputs) {
  Weights weights{
      {shape, 0, std::sqrt(6.0F / static_cast<float>(std::max<std::int64_t>(fan_in, 1)))}};
  if (has_bias) weights.push_back({{outputs}, 0, 0.05F});
  return weights;
}

// A setting is one value for all axes, one for each, or a pair of its own for height and width.
template <typename List>
std::int64_t along(std::size_t axis, const List& list, std::uint32_t height, std::uint32_t width,
                   std::int64_t fallback) {
  if (height != 0 || width != 0) return axis == 0 ? height : width;
  return list.empty() ? fallback : list[std::min<int>(static_cast<int>(axis), list.size() - 1)];
}

LayerFacts convolve(Layer layer, Inputs inputs, bool transposed) {
  const schema::Convolution& settings = layer.convolution_param();
  Shape output = inputs.at(0);
  const std::int64_t channels = output.at(1);
  const std::int64_t filters = output[1] = settings.num_output();
  const std::int64_t groups = settings.group();
  if (groups < 1 || channels % groups != 0)
    throw BadInput("{} channels do not form {} groups", channels, groups);
  Shape weights =
      transposed ? Shape{channels, filters / groups} : Shape{filters, channels / groups};
  for (std::size_t axis = 0; axis + 2 < output.size(); ++axis) {
    const std::int64_t kernel =
        along(axis, settings.kernel_size(), settings.kernel_h(), settings.kernel_w(), 0);
    const std::int64_t stride =
        along(axis, settings.stride(), settings.stride_h(), settings.stride_w(), 1);
    const std::int64_t padding =
        2 * along(axis, settings.pad(), settings.pad_h(), settings.pad_w(), 0);
    const std::int64_t span = dilated(kernel, along(axis, settings.dilation(), 0, 0, 1));
    std::int64_t& size = output[axis + 2];
    size = transposed ? saturating_sum(saturating_product(size - 1, stride), span - padding)
                      : window_positions(saturating_sum(size, padding), span, stride);
    weights.push_back(kernel);
  }
  const std::int64_t per_filter = element_count(part_of(weights, 1, std::ssize(weights)));
  // One layer may apply its filters to several inputs of one shape.
  return {std::vector(inputs.size(), output),
          product_weights(weights, per_filter, settings.bias_term(), filters),
          element_count(
              {element_count(transposed ? inputs[0] : output), per_filter, std::ssize(inputs)})};
}

LayerFacts inner_product(Layer layer, Inputs inputs) {
  const schema::InnerProduct& settings = layer.inner_product_param();
  const Shape& input = inputs.at(0);
  const std::int64_t axis = axis_of(settings.axis(), input.size());
  const std::int64_t width = element_count(part_of(input, axis, std::ssize(input)));
  const std::int64_t outputs = settings.num_output();
  return {{with_part(input, axis, std::ssize(input), {outputs})},
          product_weights({outputs, width}, width, settings.bias_term(), outputs),
          saturating_product(element_count(input), outputs)};
}

Shape pool(Layer layer, Inputs inputs) {
  const schema::Pooling& settings = layer.pooling_param();
  if (settings.round_mode() == schema::Pooling::FLOOR && settings.ceil_mode()) {
    throw BadInput("OpenCV ignores round_mode: FLOOR, and would round up; write ceil_mode: false");
  }
  Shape output = inputs.at(0);
  for (std::size_t axis = 0; axis < 2; ++axis) {
    const std::vector<int> none;
    std::int64_t& size = output.at(axis + 2);
    const std::int64_t kernel =
        settings.global_pooling()
            ? size
            : along(axis, none, settings.kernel_h(), settings.kernel_w(), settings.kernel_size());
    const std::int64_t stride =
        along(axis, none, settings.stride_h(), settings.stride_w(), settings.stride());
    const std::int64_t pad = along(axis, none, settings.pad_h(), settings.pad_w(), settings.pad());
    // Caffe rounds up, but starts no window in the padding.
    const std::int64_t positions = window_positions(
        saturating_sum(size, 2 * pad + (settings.ceil_mode() ? stride - 1 : 0)), kernel, stride);
    size = pad > 0 && (positions - 1) * stride >= saturating_sum(size, pad) ? positions - 1
                                                                            : positions;
  }
  return output;
}

Shape reshape(Layer layer, Inputs inputs) {
  const schema::Reshape& settings = layer.reshape_param();
  const Shape& input = inputs.at(0);
  const std::int64_t begin = axis_of(settings.axis(), input.size() + 1);
  Shape part(settings.shape().dim().begin(), settings.shape().dim().end());
  for (std::size_t i = 0; i < part.size(); ++i)
    part[i] = part[i] == 0 ? input.at(begin + i) : part[i];
  return reshaped(
      input,
      with_part(input, begin,
                settings.num_axes() < 0 ? std::ssize(input) : begin + settings.num_axes(), part));
}

Shape flatten(Layer layer, Inputs inputs) {
  const Shape& input = inputs.at(0);
  const std::int64_t begin = axis_of(layer.flatten_param().axis(), input.size());
  const std::int64_t end = axis_of(layer.flatten_param().end_axis(), input.size()) + 1;
  return with_part(input, begin, end, {element_count(part_of(input, begin, end))});
}

Shape crop(Layer layer, Inputs inputs) {
  const std::int64_t rank = std::ssize(inputs.at(0));
  const std::int64_t axis = axis_of(layer.crop_param().axis(), rank);
  return with_part(inputs[0], axis, rank, part_of(inputs.at(1), axis, rank));
}

LayerFacts permute(Layer layer, Inputs inputs) {
  Shape order(layer.permute_param().order().begin(), layer.permute_param().order().end());
  for (std::int64_t axis = 0; axis < std::ssize(inputs.at(0)); ++axis) {
    if (std::ranges::count(order, axis) == 0) order.push_back(axis);
  }
  return {.outputs = {permuted(inputs[0], order)}, .weights = Weights{}, .axes = order};
}

LayerFacts reduce(Layer layer, Inputs inputs) {
  const Shape& input = inputs.at(0);
  LayerFacts facts{.weights = Weights{}, .axes = Shape{}};
  const std::int64_t first = axis_of(layer.reduction_param().axis(), input.size());
  facts.outputs = {part_of(input, 0, first)};
  for (std::int64_t axis = first; axis < std::ssize(input); ++axis) facts.axes->push_back(axis);
  return facts;
}

// Interp keeps the corners in place, and Resample does not.
Shape resize(Layer layer, Inputs inputs) {
  const schema::Resize& settings =
      layer.has_interp_param() ? layer.interp_param() : layer.resample_param();
  Shape output = inputs.at(0);
  for (const std::size_t axis : {2, 3}) {
    std::int64_t& size = output.at(axis);
    if (inputs.size() > 1) {
      size = inputs[1].at(axis);
    } else if (settings.has_height()) {
      size = axis == 2 ? settings.height() : settings.width();
    } else if (settings.has_zoom_factor()) {
      size = saturating_sum(saturating_product(size - 1, settings.zoom_factor()), 1);
    } else {
      size = saturating_product(size, settings.factor());
    }
  }
  return output;
}

LayerFacts slice(Layer layer, Inputs inputs) {
  const schema::Slice& settings = layer.slice_param();
  const Shape& input = inputs.at(0);
  const std::int64_t axis = axis_of(
      settings.has_axis() ? settings.axis() : std::int64_t{settings.slice_dim()}, input.size());
  LayerFacts facts{.weights = Weights{}};
  std::int64_t begin = 0;
  for (int i = 0; i < layer.top_size(); ++i) {
    const std::int64_t end = i < settings.slice_point_size() ? settings.slice_point(i)
                             : i + 1 == layer.top_size()     ? input[axis]
                                                         : input[axis] / layer.top_size() * (i + 1);
    facts.outputs.push_back(with_part(input, axis, axis + 1, {end - std::exchange(begin, end)}));
  }
  return facts;
}

// Returns the weights of a layer whose outputs have the shape of its first input.
Weights channel_weights(const std::string& type, Layer layer, Inputs inputs) {
  const Shape& input = inputs.at(0);
  if (type == "batchnorm") {
    const Shape channels{input.at(1)};
    // It stores the mean, the variance, and the factor that both are divided by.
    Weights weights{{channels, 0, 0.05F, false}, {channels, 1, 0.1F, false}, {{1}, 1, 0, false}};
    if (layer.batch_norm_param().scale_bias())
      weights.insert(weights.end(), {{channels, 1, 0.1F}, {channels, 0, 0.05F}});
    return weights;
  }
  if (type == "prelu")
    return {{{layer.prelu_param().channel_shared() ? 1 : input.at(1)}, 0.25F, 0.05F}};
  if (type == "normalize")
    return {{{layer.norm_param().channel_shared() ? 1 : input.at(1)}, 20, 1}};
  if (type != "scale" && type != "bias") return {};
  const schema::Scale& settings = type == "scale" ? layer.scale_param() : layer.bias_param();
  const std::int64_t axis = axis_of(settings.axis(), input.size());
  const bool is_fed = inputs.size() > 1;
  const Shape shape =
      is_fed ? inputs[1]
             : part_of(input, axis,
                       settings.num_axes() < 0 ? std::ssize(input) : axis + settings.num_axes());
  Weights weights;
  if (!is_fed) weights.push_back({shape, type == "scale" ? 1.0F : 0.0F, 0.1F});
  if (settings.bias_term()) weights.push_back({shape, 0, 0.05F});
  return weights;
}

// Old files write INNER_PRODUCT for InnerProduct.
std::string plain_type(Layer layer) {
  std::string type = lower_case(layer.type());
  std::erase(type, '_');
  return type;
}

bool is_elementwise(const std::string& type) {
  static const auto types = split(
      "absval bnll clip dropout eltwise elu exp log lrn mish mvn power relu relu6 shufflechannel "
      "sigmoid softmax split swish tanh threshold",
      ' ');
  return has(types, type);
}

bool is_per_channel(const std::string& type) {
  return has({"batchnorm", "bias", "normalize", "prelu", "scale"}, type);
}

bool states_its_size(Layer layer) {
  const schema::Resize& settings =
      layer.has_interp_param() ? layer.interp_param() : layer.resample_param();
  return settings.has_height() || settings.has_zoom_factor() || settings.has_factor();
}

// Returns nothing where there is no rule.
std::optional<LayerFacts> by_rule(const std::string& type, Layer layer, Inputs inputs) {
  static const std::map<std::string, Shape (*)(Layer, Inputs)> of_one_output{
      {"axpy", [](Layer /*each*/, Inputs operands) { return operands.at(1); }},
      {"concat",
       [](Layer each, Inputs operands) {
         const schema::Concat& settings = each.concat_param();
         return concatenated(
             operands, settings.has_axis() ? settings.axis() : std::int64_t{settings.concat_dim()});
       }},
      {"crop", crop},
      {"flatten", flatten},
      {"pooling", pool},
      {"reshape", reshape}};
  if (has({"convolution", "convolutiondepthwise", "deconvolution"}, type))
    return convolve(layer, inputs, type == "deconvolution");
  if (type == "innerproduct") return inner_product(layer, inputs);
  if (type == "slice") return slice(layer, inputs);
  if (type == "permute") return permute(layer, inputs);
  if (type == "reduction") return reduce(layer, inputs);
  if ((type == "interp" || type == "resample") && (inputs.size() > 1 || states_its_size(layer)))
    return LayerFacts{{resize(layer, inputs)}, Weights{}};
  if (of_one_output.contains(type))
    return LayerFacts{{of_one_output.at(type)(layer, inputs)}, Weights{}};
  if (!is_elementwise(type) && !is_per_channel(type)) return std::nullopt;
  LayerFacts facts{std::vector(layer.top_size(), inputs.at(0)),
                   channel_weights(type, layer, inputs)};
  if (type == "softmax") facts.axes = Shape{layer.softmax_param().axis()};
  return facts;
}

}  // namespace

bool needs_weights(Layer layer) {
  const std::string type = plain_type(layer);
  return is_per_channel(type) || contains(type, "convolution") ||
         has({"embed", "innerproduct", "lstm", "rnn"}, type);
}

LayerFacts facts_of(Layer layer, const std::optional<std::vector<Shape>>& known_inputs) {
  static const auto weightless = split(
      "argmax axpy concat crop detectionoutput flatten interp permute pooling priorbox proposal "
      "psroipooling reduction resample reshape roipooling silence slice",
      ' ');
  const std::string type = plain_type(layer);
  if (const auto facts = known_inputs ? by_rule(type, layer, *known_inputs) : std::nullopt)
    return *facts;
  if (is_elementwise(type) || has(weightless, type)) return {.weights = Weights{}};
  return {};
}

}  // namespace infermeter::caffe_format
