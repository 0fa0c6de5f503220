#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/graph.hpp"

namespace infermeter {

struct InputAxis {
  std::size_t input = 0;
  std::size_t axis = 0;
};

// A fate is what a graph does with the entries along an axis of its inputs.
struct AxisFate {
  enum class Kind {
    kept,     // They stay apart all the way to the outputs, as the samples of a batch do.
    unknown,  // The graph does not show what becomes of them.
    folded,   // They are joined into one sample, or do not reach the outputs.
    mixed,    // One entry's result depends on another entry.
  };
  Kind kind = Kind::unknown;
  std::string cause;  // It reads like "Softmax 'scores' mixes them", if folded or mixed.

  bool rules_out_a_batch() const { return kind == Kind::folded || kind == Kind::mixed; }
};

// Follows the first of `axes`, whose size must be above 1, with those others of its size that have
// its name or are the rows of a matrix. The rest may be stacks of states, and are not followed.
AxisFate trace_axis(const Graph& graph, const std::vector<Port>& inputs,
                    const std::vector<InputAxis>& axes);

// Follows the positions of a sequence, which lie along `axes` of one size. Returns each output's
// axis that holds them, or nothing if they were pooled. An untraceable output is left out.
std::map<std::string, std::optional<std::size_t>> trace_positions(
    const Graph& graph, const std::vector<Port>& inputs, const std::vector<InputAxis>& axes);

}  // namespace infermeter
