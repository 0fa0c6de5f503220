#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/tensors/quantisation.hpp"
#include "base/tensors/tensor.hpp"

// What infermeter knows of a model, in no format's terms.
namespace infermeter {

struct Dimension {
  std::optional<std::int64_t> size;  // Absent: open.
  std::string name;                  // Open dimensions of one name have one size.
};

struct Extent {
  std::int64_t elements = 0;
  std::int64_t bytes = 0;

  static std::optional<Extent> of(DType dtype, const std::optional<Shape>& shape);
};

// An input or output, of a model or of an operator.
struct Port {
  std::string name;
  DType dtype = DType::unknown;
  std::optional<std::vector<Dimension>> dimensions;  // Absent: even the rank is open.
  // Or "sequence", "map", "sparse tensor". A model's input that is a sequence has the type and the
  // dimensions of the stack of its tensors.
  std::string kind = "tensor";

  std::optional<std::size_t> batch_axis;  // Of an input, where the operator that reads it says.
  // Of an integer input or output; of a floating output, the grid that its values lie on.
  std::optional<Quantisation> quantisation;

  // Nothing while a dimension is open.
  std::optional<Shape> shape() const;
  std::optional<Extent> extent() const;  // Nor of text.
  TensorSpec spec() const;               // The shape must be known.
  void set_shape(const Shape& shape);
  // As "batchx3x?x?" would be hard to read, open dimensions are bracketed: "[batch]x3x[?]x[?]".
  std::string describe_shape() const;
};

// A total, or else why there is none. It is never a partial sum.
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
  Count macs;  // For the whole batch. These two include the operator's subgraphs.
  Count parameters;
  // One that `rounds` quantises and dequantises at once.
  enum class Conversion { none, quantises, dequantises, rounds } conversion = Conversion::none;
  bool in_integers = false;           // Although its tensors have a floating type.
  std::vector<std::string> captures;  // What its subgraphs read from around them.
  // For each input. Empty in a format whose weights are not inputs.
  std::vector<std::optional<Extent>> input_extents;
  // The axes of its data that it works along, where the file says: those that it reduces,
  // normalises, scans, sorts or gathers along, a transposition's order, or a recurrent layer's time
  // axis. Of a matrix product, the summed axis of each operand. Negative ones count from the end.
  std::optional<Shape> axes;
  std::string equation;        // Of an Einsum.
  std::vector<Operator> body;  // The operators of its subgraphs, where the reader shows them.
};

// What an operator does with the values of one tensor, as far as it limits what they may be.
struct Use {
  enum class Role {
    passes,      // They reach `results`, each increased by some amount in [low, high].
    transforms,  // They reach `results` through other arithmetic.
    index,       // They must lie in [0, high].
    length,      // They are lengths of sequences, of which `high` is the full one.
    divisor,
    extent,    // A size, count or step: the cost grows with it.
    offset,    // An axis, start or padding: zero is always legal.
    compared,  // With the constant `high`.
  };
  std::string tensor;
  Role role = Role::passes;
  std::int64_t low = 0;
  std::int64_t high = 0;
  std::vector<std::string> results;
  std::string consumer;  // As "Gather 'embedding'".
};

// A model at given input shapes.
struct Graph {
  std::vector<Port> outputs;
  std::vector<Operator> operators;  // Of the main graph, in execution order.
  std::vector<Use> uses;            // Of subgraphs too, like the two below.
  std::vector<std::string> data_dependent_operators;
  std::string precision;
  // As the first convolution or recurrent layer sees it.
  std::optional<std::int64_t> layer_batch;
  std::optional<std::string> random_operator;  // One whose results do not repeat.

  Count macs() const;
  Count parameters() const;
};

std::string precision_name(DType dtype);  // "fp32", "bf16", "int8".
// Names a product of floating activations and quantised weights: "4bit_weights" below eight bits,
// and otherwise "mixed". Zero bits means that the width is not known.
std::string weight_only_precision(std::int64_t bits);
bool is_mixed(std::string_view precision);  // Both of those names count as mixed.

// Returns the precision of the products, or without any, the first floating type at the edges.
std::string overall_precision(const std::set<std::string>& of_products, std::vector<Port> inputs,
                              const std::vector<Port>& outputs);

}  // namespace infermeter
