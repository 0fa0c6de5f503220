#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/graph.hpp"

namespace infermeter::ir_format {

struct Layer {
  struct Source {
    std::size_t layer = 0;
    std::size_t output = 0;
  };
  std::string name;
  std::string type;
  std::map<std::string, std::string> attributes;
  std::vector<Source> inputs;  // Of earlier layers.
  std::vector<Port> outputs;   // At the file's own input shapes.
  bool has_body = false;
  std::optional<Shape> integers;  // Of a small constant.
};

struct Layers {
  std::vector<Layer> in_order;
  // Positions in that, in the order of the file.
  std::vector<std::size_t> parameters;
  std::vector<std::size_t> results;
  std::int64_t subnormal_weights = 0;
};

// Throws BadInput.
Layers parse_layers(std::string_view xml, std::optional<std::string_view> constants);

}  // namespace infermeter::ir_format
