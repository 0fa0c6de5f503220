#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "base/tensors/tensor.hpp"

namespace infermeter::networks {

using Attribute = std::variant<std::int64_t, float, std::string, Shape, std::vector<float>>;
using Attributes = std::map<std::string, Attribute>;

struct Node {
  std::string op;
  std::string name;  // Its first output has this name too.
  std::vector<std::string> inputs;
  Attributes attributes;
  std::vector<std::string> more_outputs;
};

// Values are uniform in centre ± spread.
struct Weight {
  std::string name;
  Shape shape;
  float centre = 0;
  float spread = 0;
};

// A blueprint is a network in ONNX's operators, with a recipe in place of each weight.
struct Blueprint {
  std::string name;
  TensorSpec input;  // These two have the shapes of one sample, without the batch.
  std::vector<TensorSpec> outputs;
  std::vector<Node> nodes;
  std::vector<Weight> weights;
  int opset = 13;              // This one is old enough for every runtime that reads ONNX.
  bool lists_weights = false;  // The weights are inputs too, as old exporters made them.
};

// Features are a tensor under construction.
struct Features {
  std::string name;
  std::int64_t channels = 0;
  // The magnitude is a high estimate of the root mean square. The next layer's weights are scaled
  // down by it, so activations stay near 1 at any depth, without training and whatever the batch.
  float magnitude = 1;
};

struct Window {
  std::int64_t height = 1;
  std::int64_t width = height;
  std::int64_t stride = 1;
  bool padded = true;  // The padding keeps the size at stride 1.
};
constexpr Window square(std::int64_t size, std::int64_t stride = 1) { return {size, size, stride}; }
constexpr Window unpadded(std::int64_t size, std::int64_t stride = 1) {
  return {size, size, stride, false};
}

enum class Bias { no, yes };
enum class Rounding { down, up };
enum class Padding { excluded, counted };  // An average's divisor may count the padding.

class Builder {
 public:
  Builder(std::string name, std::int64_t resolution, std::int64_t classes = 1000,
          std::string input = "input");

  Features input() const { return {blueprint_.input.name, 3, 0.6F}; }
  // Names the following nodes "<section>/conv1" and so on.
  void section(std::string name);
  Blueprint finish(const std::string& output = "logits");

  Features conv(const Features& x, std::int64_t channels, Window window, Bias bias = Bias::no,
                std::int64_t groups = 1);
  // `x.channels` is the length of the flattened input.
  Features dense(const Features& x, std::int64_t outputs);
  Features batch_norm(const Features& x);
  Features relu(const Features& x);
  Features relu6(const Features& x);
  Features local_response_norm(const Features& x);
  Features softmax(const Features& x);
  Features times_zero(const Features& x);
  Features max_pool(const Features& x, Window window, Rounding rounding = Rounding::down);
  Features average_pool(const Features& x, Window window, Padding padding = Padding::excluded);
  Features flatten(const Features& x, std::int64_t positions = 1);
  Features add(const Features& a, const Features& b);
  Features concat(const std::vector<Features>& parts);

  Features conv_bn(const Features& x, std::int64_t channels, Window window,
                   std::int64_t groups = 1);
  Features conv_bn_relu(const Features& x, std::int64_t channels, Window window = {},
                        std::int64_t groups = 1);
  Features conv_relu(const Features& x, std::int64_t channels, Window window = {},
                     std::int64_t groups = 1);  // This convolution has a bias.
  Features global_pool(const Features& x);      // The result is flattened.
  Features classifier(const Features& x);       // Pools globally, then gives one output a class.

 private:
  Features node(std::string op, Features like, std::vector<std::string> inputs,
                Attributes attributes = {});
  void add_weight(const std::string& role, Shape shape, float centre, float spread);
  void add_filters(const Features& x, const Shape& shape, Bias bias);

  Blueprint blueprint_;
  std::int64_t classes_;
  std::string section_;
  std::map<std::string, int> nodes_named_;
};

}  // namespace infermeter::networks
