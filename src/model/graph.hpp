#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/tensors/quantisation.hpp"
#include "base/tensors/tensor.hpp"

// These types hold what infermeter knows of a model, in no format's terms.
namespace infermeter {

struct Dimension {
  std::optional<std::int64_t> size;  // An open dimension has none.
  std::string name;                  // Open dimensions of one name have one size.
};

struct Extent {
  std::int64_t elements = 0;
  std::int64_t bytes = 0;

  static std::optional<Extent> of(DType dtype, const std::optional<Shape>& shape);
};

// A port is an input or output, of a model or of an operator.
struct Port {
  std::string name;
  DType dtype = DType::unknown;
  std::optional<std::vector<Dimension>> dimensions;  // They are absent if even the rank is open.
  // The other kinds are "sequence", "map" and "sparse tensor". A model's input that is a sequence
  // has the type and the dimensions of the stack of its tensors.
  std::string kind = "tensor";

  std::optional<std::size_t> batch_axis;  // The operator that reads an input may tell this.
  // An integer port may have this. For a floating output, it is the grid that the values lie on.
  std::optional<Quantisation> quantisation;

  // These two return nothing while a dimension is open.
  std::optional<Shape> shape() const;
  std::optional<Extent> extent() const;  // Text has no extent.
  TensorSpec spec() const;               // The shape must be known.
  void set_shape(const Shape& shape);
  // Open dimensions are bracketed, as in "[batch]x3x[?]x[?]", since "batchx3x?x?" is hard to read.
  std::string describe_shape() const;
};

// A count is a total, or else the reason why there is none. It is never a partial sum.
struct Count {
  std::optional<std::int64_t> value = 0;
  std::string why_unknown;

  static Count unknown(std::string reason) { return {std::nullopt, std::move(reason)}; }
  // Every reader gives these reasons. `node` is a description such as "Conv 'stem'".
  static Count no_cost_rule(const std::string& node);
  static Count no_weight_rule(const std::string& node);
  static Count unsized(const std::string& node);
  Count& operator+=(const Count& other);
};

struct Operator {
  std::string name;
  std::string op;
  std::vector<std::string> inputs;
  std::vector<Port> outputs;
  Count macs;  // MACs cover the whole batch. Both counts include the operator's subgraphs.
  Count parameters;
  // An operator that `rounds` quantises and dequantises at once.
  enum class Conversion { none, quantises, dequantises, rounds } conversion = Conversion::none;
  bool in_integers = false;           // It computes on integers, although its tensors are floating.
  std::vector<std::string> captures;  // Its subgraphs read these from around them.
  // Each input has an entry, except in a format whose weights are not inputs.
  std::vector<std::optional<Extent>> input_extents;
  // The operator works along these axes of its data, where the file says: those that it reduces,
  // normalises, scans, sorts or gathers along, a transposition's order, or a recurrent layer's time
  // axis. A matrix product has the summed axis of each operand. Negative ones count from the end.
  std::optional<Shape> axes;
  std::string equation;  // Only an Einsum has one.
  Shape window;          // A convolution or pooling may have its kernel's sizes here.
  std::optional<std::int64_t> channels;  // A convolution's weights are for so many in its input.
  std::string mode;                      // A resizing or padding may have one, such as "linear".
  std::vector<Operator> body;            // Some readers show its subgraphs' operators here.
  std::vector<std::string> scopes;  // An exporter may note the modules around it, outermost first.
};

// A use is what an operator does with one tensor's values, as far as it limits what they may be.
struct Use {
  enum class Role {
    passes,      // They reach `results`, each increased by some amount in [low, high].
    transforms,  // They reach `results` through other arithmetic.
    index,       // They must lie in [0, high].
    length,      // They are lengths of sequences, of which `high` is the full one.
    divisor,
    extent,    // They are a size, count or step, and the cost grows with them.
    offset,    // They are an axis, start or padding, and zero is always legal.
    compared,  // They are compared with the constant `high`.
  };
  std::string tensor;
  Role role = Role::passes;
  std::int64_t low = 0;
  std::int64_t high = 0;
  std::vector<std::string> results;
  std::string consumer;  // It reads like "Gather 'embedding'".
};

// A graph is a model at given input shapes.
struct Graph {
  std::vector<Port> outputs;
  std::vector<Operator> operators;  // These are the main graph's, in execution order.
  std::vector<Use> uses;            // The fields from here on cover subgraphs too.
  std::vector<std::string> data_dependent_operators;
  std::string precision;
  // The first convolution or recurrent layer sees this batch.
  std::optional<std::int64_t> layer_batch;
  std::optional<std::string> random_operator;  // This one's results do not repeat.

  Count macs() const;
  Count parameters() const;
};

std::string precision_name(DType dtype);  // Returns a name like "fp32", "bf16" or "int8".
// Names a product of floating activations and quantised weights: "4bit_weights" below eight bits,
// and otherwise "mixed". Zero bits means that the width is not known.
std::string weight_only_precision(std::int64_t bits);
bool is_mixed(std::string_view precision);  // Both of those names count as mixed.

// Returns the precision of the products, or without any, the first floating type at the edges.
std::string overall_precision(const std::set<std::string>& of_products, std::vector<Port> inputs,
                              const std::vector<Port>& outputs);

}  // namespace infermeter
