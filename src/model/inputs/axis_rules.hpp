#pragma once

#include <optional>
#include <vector>

#include "model/graph.hpp"

// These rules say how one operator moves the entries of an axis that is being followed.
namespace infermeter::axis_rules {

// A trail says where the entries are in one tensor. Of two that meet, the later kind prevails.
struct Trail {
  enum class Kind {
    none,     // The tensor holds constants or sizes.
    foreign,  // It holds values of other inputs only.
    lost,     // It depends on the entries, in a way that is not known.
    placed,
    mixed,
  };
  Kind kind = Kind::none;
  // Once placed, index i along `axis` belongs to entry (i / run) % entries.
  std::int64_t axis = 0;
  std::int64_t run = 1;
  const Operator* mixer = nullptr;
  bool was_folded = false;  // When they were mixed, their axis held other things too.
};

struct Operand {
  Trail trail;
  std::optional<Shape> shape;
  DType dtype = DType::unknown;
};

// Samples are followed until they are mixed. The positions of a sequence may be mixed, and are
// followed for as long as each has a result of its own; `mixed` then means that they were pooled.
enum class Entries { samples, positions };

// `operands` are the node's inputs, and then what its subgraphs capture.
Trail trail_of(const Port& output, const Operator& node, const std::vector<Operand>& operands,
               std::int64_t entries, Entries meaning);

}  // namespace infermeter::axis_rules
