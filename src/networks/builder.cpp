#include "networks/builder.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "base/text.hpp"

namespace infermeter::networks {
namespace {

constexpr float bias_spread = 0.1F;

Attributes window_attributes(Window window) {
  const std::int64_t rows = window.padded ? window.height / 2 : 0;
  const std::int64_t columns = window.padded ? window.width / 2 : 0;
  return {{"kernel_shape", Shape{window.height, window.width}},
          {"strides", Shape{window.stride, window.stride}},
          {"pads", Shape{rows, columns, rows, columns}}};
}

}  // namespace

Builder::Builder(std::string name, std::int64_t resolution, std::int64_t classes, std::string input)
    : blueprint_{std::move(name), {std::move(input), DType::float32, {3, resolution, resolution}}},
      classes_(classes) {
  section("stem");
}

void Builder::section(std::string name) { section_ = std::move(name); }

Blueprint Builder::finish(const std::string& output) {
  blueprint_.nodes.back().name = output;
  blueprint_.outputs = {{output, DType::float32, {classes_}}};
  return std::move(blueprint_);
}

Features Builder::node(std::string op, Features like, std::vector<std::string> inputs,
                       Attributes attributes) {
  const std::string stem = fmt::format("{}/{}", section_, lower_case(op));
  like.name = stem + std::to_string(++nodes_named_[stem]);
  blueprint_.nodes.push_back({std::move(op), like.name, std::move(inputs), std::move(attributes)});
  return like;
}

// The weight becomes the next input of the newest node.
void Builder::add_weight(const std::string& role, Shape shape, float centre, float spread) {
  Node& owner = blueprint_.nodes.back();
  owner.inputs.push_back(fmt::format("{}.{}", owner.name, role));
  blueprint_.weights.push_back({owner.inputs.back(), std::move(shape), centre, spread});
}

// A uniform weight in ±s has the variance s²/3.
void Builder::add_filters(const Features& x, const Shape& shape, Bias bias) {
  const auto fan_in = static_cast<float>(element_count({shape.begin() + 1, shape.end()}));
  add_weight("weight", shape, 0, std::sqrt(3 / fan_in) / x.magnitude);
  if (bias == Bias::yes) add_weight("bias", {shape[0]}, 0, bias_spread);
}

Features Builder::conv(const Features& x, std::int64_t channels, Window window, Bias bias,
                       std::int64_t groups) {
  auto attributes = window_attributes(window);
  attributes["group"] = groups;
  Features y = node("Conv", {.channels = channels}, {x.name}, std::move(attributes));
  add_filters(x, {channels, x.channels / groups, window.height, window.width}, bias);
  return y;
}

Features Builder::dense(const Features& x, std::int64_t outputs) {
  Features y = node("Gemm", {.channels = outputs}, {x.name}, {{"transB", std::int64_t{1}}});
  add_filters(x, {outputs, x.channels}, Bias::yes);
  return y;
}

Features Builder::batch_norm(const Features& x) {
  Features y = node("BatchNormalization", {.channels = x.channels}, {x.name});
  const float variance = x.magnitude * x.magnitude;
  add_weight("scale", {x.channels}, 1, 0.1F);
  add_weight("shift", {x.channels}, 0, bias_spread);
  add_weight("mean", {x.channels}, 0, bias_spread * x.magnitude);
  add_weight("variance", {x.channels}, variance, 0.1F * variance);
  return y;
}

Features Builder::relu(const Features& x) {
  return node("Relu", {"", x.channels, x.magnitude * std::sqrt(0.5F)}, {x.name});
}

Features Builder::relu6(const Features& x) {
  Features y = node("Clip", {"", x.channels, x.magnitude * std::sqrt(0.5F)}, {x.name});
  add_weight("min", {}, 0, 0);
  add_weight("max", {}, 6, 0);
  return y;
}

Features Builder::local_response_norm(const Features& x) {
  return node("LRN", x, {x.name}, {{"size", std::int64_t{5}}, {"alpha", 1e-4F}, {"beta", 0.75F}});
}

Features Builder::softmax(const Features& x) { return node("Softmax", x, {x.name}); }

// The magnitude is that of the shift which the next batch norm adds, so nothing is scaled up.
Features Builder::times_zero(const Features& x) {
  Features y = node("Mul", {"", x.channels, bias_spread}, {x.name});
  add_weight("zero", {}, 0, 0);
  return y;
}

Features Builder::max_pool(const Features& x, Window window, Rounding rounding) {
  auto attributes = window_attributes(window);
  attributes["ceil_mode"] = std::int64_t{rounding == Rounding::up ? 1 : 0};
  return node("MaxPool", {"", x.channels, x.magnitude * 1.2F}, {x.name}, std::move(attributes));
}

Features Builder::average_pool(const Features& x, Window window, Padding padding) {
  auto attributes = window_attributes(window);
  attributes["count_include_pad"] = std::int64_t{padding == Padding::counted ? 1 : 0};
  return node("AveragePool", x, {x.name}, std::move(attributes));
}

Features Builder::flatten(const Features& x, std::int64_t positions) {
  return node("Flatten", {"", x.channels * positions, x.magnitude}, {x.name});
}

Features Builder::add(const Features& a, const Features& b) {
  return node("Add", {"", a.channels, a.magnitude + b.magnitude}, {a.name, b.name});
}

Features Builder::concat(const std::vector<Features>& parts) {
  Features joined{.magnitude = 0};
  std::vector<std::string> names;
  for (const Features& part : parts) {
    names.push_back(part.name);
    joined.channels += part.channels;
    joined.magnitude = std::max(joined.magnitude, part.magnitude);
  }
  return node("Concat", joined, std::move(names), {{"axis", std::int64_t{1}}});
}

Features Builder::conv_bn(const Features& x, std::int64_t channels, Window window,
                          std::int64_t groups) {
  return batch_norm(conv(x, channels, window, Bias::no, groups));
}

Features Builder::conv_bn_relu(const Features& x, std::int64_t channels, Window window,
                               std::int64_t groups) {
  return relu(conv_bn(x, channels, window, groups));
}

Features Builder::conv_relu(const Features& x, std::int64_t channels, Window window,
                            std::int64_t groups) {
  return relu(conv(x, channels, window, Bias::yes, groups));
}

Features Builder::global_pool(const Features& x) {
  return flatten(node("GlobalAveragePool", x, {x.name}));
}

Features Builder::classifier(const Features& x) {
  section("head");
  return dense(global_pool(x), classes_);
}

}  // namespace infermeter::networks
