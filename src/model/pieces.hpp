#pragma once

#include "base/system/files.hpp"
#include "model/flow.hpp"

// These functions cut a model into models of one operator, so that each can be timed alone.
namespace infermeter {

// A piece is one operator, with those that a runtime would make part of it: whatever computes its
// weights, the DequantizeLinear and QuantizeLinear that make it an integer operator, and what gives
// it a value that is not a tensor.
struct Piece {
  std::vector<std::size_t> nodes;  // They are in order, and pieces may share some.
  std::vector<Flow::Source> inputs;
  std::vector<std::string> outputs;
};

// Returns the pieces in an order in which they can run.
std::vector<Piece> plan_pieces(const Flow& flow);

// A slicer holds a model with its weights. Operators have the same positions as in its Graph.
class Slicer {
 public:
  virtual ~Slicer() = default;
  // Returns the whole model, with these outputs instead of its own.
  virtual MemoryFile tapped(const std::vector<std::string>& outputs) const = 0;
  // The specs are those of the piece's inputs and outputs.
  virtual MemoryFile cut(const Piece& piece, const std::vector<TensorSpec>& inputs,
                         const std::vector<TensorSpec>& outputs) const = 0;
};

// Throws BadInput for a format or a size that cannot be cut.
void require_sliceable(const std::string& format, std::int64_t size_bytes);

}  // namespace infermeter
