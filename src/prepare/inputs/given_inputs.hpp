#pragma once

#include <map>
#include <optional>
#include <string>

#include "base/tensors/elements.hpp"
#include "model/graph.hpp"

// These functions read --input into each input's element type. What does not fit throws BadInput.
namespace infermeter {

// Returns nothing if the text is no number, `true` or `false`, and so names a file.
std::optional<Number> parse_literal(const std::string& text);

// The port's shape must be known.
Tensor filled_with(const Port& port, Number value);

struct GivenInput {
  Tensor tensor;
  bool as_steps = false;  // The input is quantised, and the file has its own type.
};

using GivenInputs = std::map<std::string, GivenInput>;

// Gives the tensor the port's name and type.
GivenInput as_input(const Port& port, Tensor tensor);
GivenInput read_input(const Port& port, const std::string& file);

}  // namespace infermeter
