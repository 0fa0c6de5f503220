#include "base/text.hpp"
#include "model/shapes/shape_rules.hpp"
#include "model/tflite/network.hpp"

namespace infermeter::tflite_format {
namespace {

using View = const NodeView&;

template <typename Options>
const Options& require(const Options* options) {
  if (options == nullptr) throw std::out_of_range("the node has no options");
  return *options;
}

// The channels come last. `spans` are those of the window, along the axes after the batch.
Shape slide(Shape shape, int padding, const Shape& spans, const Shape& strides,
            std::int64_t channels) {
  const bool valid = padding == 1;
  for (std::size_t axis = 0; axis < spans.size(); ++axis)
    shape.at(axis + 1) =
        window_positions(shape.at(axis + 1), valid ? spans[axis] : 1, strides[axis]);
  shape.at(spans.size() + 1) = channels;
  return shape;
}

template <typename Options>
Shape convolve(View view, const Options& options, std::size_t channel_axis) {
  const Shape& filter = view.shape(1);
  return slide(
      view.shape(0), options.padding,
      {dilated(filter.at(1), options.dilation_h), dilated(filter.at(2), options.dilation_w)},
      {options.stride_h, options.stride_w}, filter.at(channel_axis));
}

Shape convolve_volume(View view) {
  const auto& options = require(view.node.options.AsConvolution3d());
  const Shape& filter = view.shape(1);
  return slide(
      view.shape(0), options.padding,
      {dilated(filter.at(0), options.dilation_d), dilated(filter.at(1), options.dilation_h),
       dilated(filter.at(2), options.dilation_w)},
      {options.stride_d, options.stride_h, options.stride_w}, filter.at(4));
}

Shape pool(View view) {
  const auto& options = require(view.node.options.AsPool());
  return slide(view.shape(0), options.padding, {options.height, options.width},
               {options.stride_h, options.stride_w}, view.shape(0).at(3));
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

// Only the width changes, and the weights fix that.
std::vector<KnownTensor> recur(View view) {
  std::vector<KnownTensor> results;
  for (std::size_t slot = 0; slot < view.node.outputs.size(); ++slot) {
    Shape shape = view.shape(0);
    shape.at(shape.size() - 1) = view.output(slot).stored_shape.at(shape.size() - 1);
    results.push_back({shape});
  }
  return results;
}

}  // namespace

Shape window_of(View view) {
  if (const auto* pooling = view.node.options.AsPool()) return {pooling->height, pooling->width};
  if (!has({"CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV"}, view.node.op) || !view.has_input(1))
    return {};
  const Shape filter = view.input(1).shape.value_or(Shape{});
  return filter.size() == 4 ? Shape{filter[1], filter[2]} : Shape{};
}

std::vector<KnownTensor> layer_results(View view) {
  const std::string& op = view.node.op;
  const schema::OptionsUnion& options = view.node.options;
  const auto one = [](Shape shape) { return std::vector{KnownTensor{std::move(shape)}}; };
  if (op == "CONV_2D") return one(convolve(view, require(options.AsConvolution()), 0));
  if (op == "DEPTHWISE_CONV_2D") return one(convolve(view, require(options.AsDepthwise()), 3));
  if (op == "CONV_3D") return one(convolve_volume(view));
  if (op == "TRANSPOSE_CONV" || op == "CONV_3D_TRANSPOSE") return one(view.integers(0));
  if (op.ends_with("_POOL_2D")) return one(pool(view));
  if (op == "FULLY_CONNECTED") return one(dense(view));
  if (op == "BATCH_MATMUL") {
    const auto adjoint = or_default(options.AsMatMul());
    return one(matrix_product(view.shape(0), view.shape(1), adjoint.adjoint_x, adjoint.adjoint_y));
  }
  if (op.ends_with("LSTM") || op.ends_with("RNN") || op == "SVDF") return recur(view);
  return {};
}

}  // namespace infermeter::tflite_format
