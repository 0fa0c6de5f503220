#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/graph.hpp"

namespace infermeter::ir_format {

struct Body;

struct Layer {
  struct Source {
    std::size_t layer = 0;
    std::size_t output = 0;
  };
  std::string name;
  std::string type;
  std::map<std::string, std::string> attributes;
  std::vector<Source> inputs;  // They all come from earlier layers.
  std::vector<Port> outputs;   // Their shapes follow from the file's own input shapes.
  std::vector<Body> bodies;    // A loop has one, and an If has two.
  bool is_standard = true;     // It is of one of OpenVINO's own operator sets.
  bool feeds_matrix_product = false;
  // Only a constant has the next three. Constants that share their data have one `place`.
  std::size_t place = 0;
  std::optional<Shape> integers;
  std::vector<double> reals;

  std::string text(const std::string& key) const;  // The text is in lower case, or empty.
  bool is_set(const std::string& key) const { return text(key) == "true"; }
  // These two throw a std::exception if the attribute is no list of integers, or is empty.
  Shape numbers(const std::string& key) const;
  std::int64_t number(const std::string& key) const { return numbers(key).at(0); }
  std::string describe() const { return type + " '" + name + "'"; }
};

struct Layers {
  std::vector<Layer> in_order;
  // These two hold positions in `in_order`, in the order of the file.
  std::vector<std::size_t> parameters;
  std::vector<std::size_t> results;
  std::int64_t subnormal_weights = 0;
};

struct Body {
  // Ties an input or output of the outer layer to a Parameter or Result within.
  struct Link {
    std::size_t slot = 0;
    std::size_t layer = 0;
    std::optional<std::int64_t> axis;  // Each trip takes or gives a part along it.
    std::int64_t part_size = 1;
    bool is_whole = true;  // The parts cover the axis, each once.
  };
  Layers layers;
  std::vector<Link> inputs;
  std::vector<Link> outputs;
  std::map<std::size_t, std::size_t> carried;  // This maps a Parameter to the Result feeding it.
  std::optional<std::size_t> condition;        // This Result says whether the loop goes on.
};

// Throws BadInput.
Layers parse_layers(std::string_view xml, std::optional<std::string_view> constants);

}  // namespace infermeter::ir_format
