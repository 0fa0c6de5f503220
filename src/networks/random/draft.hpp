#pragma once

#include <initializer_list>

#include "base/random.hpp"
#include "networks/builder.hpp"

namespace infermeter::networks::random {

// A value is a tensor of a draft. The shape of one that depends on the input lacks the batch.
struct Value {
  std::string name;
  Shape shape;
  float magnitude = 1;  // It has the same use as in Features.

  std::int64_t channels() const { return shape.front(); }
  std::int64_t width() const { return shape.back(); }
};

// These counts, for one sample, tell roughly what it takes to measure a network.
struct Bulk {
  double macs = 0;
  double activations = 0;
  double weights = 0;
};

struct RandomNetwork {
  Blueprint blueprint;
  Bulk bulk;
};

// One network keeps to one style, as if one author and one exporter had made it.
struct Style {
  enum class Activation { relu, relu6, leaky, prelu, hard_swish, swish, gelu, other };
  enum class Norm { batch, folded, added_bias, instance };

  Activation activation = Activation::relu;
  Norm norm = Norm::batch;
  std::int64_t multiple = 1;       // The numbers of channels are multiples of this.
  bool has_powers_of_two = false;  // They are also powers of two, or halfway between two.
  bool pads_apart = false;         // A strided convolution's padding is an operator of its own.
  bool computes_shapes = false;    // A reshape reads the batch from its input's shape.
};

// A draft is a network under construction, with the chance that decides it.
class Draft {
 public:
  Draft(std::string name, std::uint64_t seed);

  bool chance(double probability) { return random_.uniform() < probability; }
  // Each factor between the two is equally likely, and both ends are possible.
  std::int64_t between(std::int64_t low, std::int64_t high);
  template <typename T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[random_.below(choices.size())];
  }
  // Returns the nearest number of channels that the style allows.
  std::int64_t rounded(std::int64_t channels) const;

  const Style& style() const { return style_; }
  int opset() const { return network_.blueprint.opset; }
  void list_weights() { network_.blueprint.lists_weights = true; }

  Value input(Shape sample, DType type = DType::float32);
  Value weight(Shape shape, float centre, float spread);
  Value scalar(float value) { return weight({}, value, 0); }
  Value integer(std::int64_t value) { return node("Constant", {}, {}, {{"value_int", value}}); }
  Value integers(const Shape& values);

  Value node(std::string op, const std::vector<Value>& inputs, Shape shape,
             Attributes attributes = {});
  // The result has the first input's shape and magnitude.
  Value map(std::string op, const std::vector<Value>& inputs, Attributes attributes = {});
  // Gives the newest node another output.
  Value further_result(Value like);
  // Counts the MACs that each element of a product takes.
  Value product(Value result, std::int64_t terms);

  RandomNetwork finish(const std::vector<Value>& outputs);

 private:
  Random random_;
  Style style_;
  RandomNetwork network_;
};

}  // namespace infermeter::networks::random
