#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <onnx/onnx_pb.h>

#include "base/tensors/elements.hpp"
#include "base/tensors/tensor.hpp"
#include "model/onnx/protos.hpp"

namespace infermeter::onnx_format {

// A stored tensor lies in the file, and may turn out to be a parameter.
struct StoredTensor {
  std::int64_t elements = 0;
  bool from_initializer = false;
  bool counted = false;
};

// This is what is known of a value without running the model.
struct Value {
  onnx::TypeProto type;
  std::optional<Shape> shape;
  std::optional<Tensor> contents;                      // Only small tensors keep their contents.
  bool constant = false;                               // It is the same whatever the inputs hold.
  std::vector<std::shared_ptr<StoredTensor>> sources;  // It rearranges these stored tensors.
  DType dequantised_from = DType::unknown;
  bool from_given = false;             // It is computed from an input whose values were given.
  std::optional<std::int64_t> length;  // Only a sequence that is an input has one.

  static Value of_type(onnx::TypeProto type);
  static Value of(DType dtype, const std::optional<Shape>& shape = {}) {
    return of_type(type_from(dtype, shape));
  }
  DType dtype() const { return dtype_numbered(type.tensor_type().elem_type()); }
};

// A view is a node with its operands. An omitted or unknown operand reads as an empty Value.
struct NodeView {
  const onnx::NodeProto& node;
  std::vector<const Value*> inputs;
  std::vector<Value> outputs;

  const std::string& op() const { return node.op_type(); }
  bool has_input(int slot) const { return slot < node.input_size() && !node.input(slot).empty(); }
  const Value& input(int slot) const;
  const Value& output() const;
  // Returns one size even where others are open. The axis may count from the end.
  std::optional<std::int64_t> input_size(int slot, std::int64_t axis) const;
  std::optional<std::vector<Number>> numbers(int slot) const;
};

}  // namespace infermeter::onnx_format
