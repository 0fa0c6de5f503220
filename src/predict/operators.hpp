#pragma once

#include <cstdint>
#include <string>

#include "model/flow.hpp"

namespace infermeter::predict {

// Kernels of one kind share a rough price for their work and their bytes. A kind is mostly an ONNX
// operator, such as "Relu", and otherwise like "Conv, depthwise".
struct Kind {
  // Each group has a forest of its own for what the prices miss.
  enum class Group { convolution, matrix_product, other };
  static constexpr std::size_t groups = 3;

  std::string name;
  std::int16_t code = 0;  // Similar kinds have near codes, and one that is not in the table has 0.
  Group group = Group::other;
  bool is_elementwise = false;
  bool is_activation = false;  // It is elementwise, and neither scales nor adds.
  bool is_costly = false;      // It is elementwise, and takes more than a few instructions.
};

Kind kind_named(const std::string& name, bool is_product);

// Returns the channels that a convolution reads for each result.
std::int64_t channels_per_group(const Flow& flow, std::size_t node);
// `channels` are those of the node's first operand.
std::string name_of_kind(const Flow& flow, std::size_t node, std::int64_t channels);

constexpr const char* arithmetic_on_sizes = "arithmetic on sizes";
constexpr const char* misfit_convolution = "Conv whose weights do not fit its input";

}  // namespace infermeter::predict
