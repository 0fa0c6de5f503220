#include "model/ir/layers.hpp"

#include <algorithm>
#include <set>

#include <pugixml.hpp>

#include "base/error.hpp"
#include "base/tensors/elements.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "model/shapes/known_tensor.hpp"

namespace infermeter::ir_format {
namespace {

bool is_uniform(DType dtype, std::string_view bytes) {
  const std::size_t width =
      std::min<std::size_t>(std::max(bits_per_element(dtype) / 8, 1), bytes.size());
  return bytes.starts_with(bytes.substr(width));
}

// Reads the constants in an IR's .bin file.
class Constants {
 public:
  explicit Constants(std::optional<std::string_view> bytes) : file_(bytes) {}

  // Fills in what a Const layer holds. Throws BadInput.
  void scan(Layer& layer) {
    if (!file_)
      throw BadInput("its weights are missing: put the .bin file of the same name beside it");
    const std::int64_t offset = parse_integer(layer.attributes["offset"]).value_or(-1);
    const std::int64_t size = parse_integer(layer.attributes["size"]).value_or(-1);
    if (offset < 0 || size < 0)
      throw BadInput("it is damaged: constant '{}' has no place in the .bin file", layer.name);
    if (saturating_sum(offset, size) > std::ssize(*file_)) {
      throw BadInput("its .bin file is too short: it has {} bytes, and constant '{}' needs {}",
                     file_->size(), layer.name, saturating_sum(offset, size));
    }
    const DType dtype = layer.outputs[0].dtype;
    const std::string_view bytes = file_->substr(offset, size);
    const auto [known, is_new] = scans_.try_emplace({offset, size}, Scan{++places_});
    if (is_new) {
      scanned_bytes_ += size;
      if (scanned_bytes_ > 4 * std::ssize(*file_))
        throw BadInput("it is damaged: its constants overlap");
      subnormals_ += count_subnormals(dtype, bytes);
      known->second.is_uniform = is_uniform(dtype, bytes);
    }
    // OpenVINO stores equal bytes once. Zeros or ones are equal by chance, and others by sharing.
    layer.place = known->second.is_uniform ? places_ : known->second.first_place;
    layer.integers = integers_in(dtype, bytes);
    if (dtype == DType::boolean && size == 1) layer.integers = Shape{bytes[0] == 0 ? 0 : 1};
    constexpr std::int64_t most_scales = 8;
    if (element_kind(dtype) != ElementKind::floating || size > byte_size(dtype, {most_scales}))
      return;
    for (std::int64_t i = 0; i < size / byte_size(dtype, {}); ++i)
      layer.reals.push_back(static_cast<double>(element_at(dtype, bytes, i)));
  }

  std::int64_t subnormals() const { return subnormals_; }

 private:
  struct Scan {
    std::size_t first_place = 0;
    bool is_uniform = false;
  };

  std::optional<std::string_view> file_;
  std::map<std::pair<std::int64_t, std::int64_t>, Scan> scans_;  // The key is offset and size.
  std::size_t places_ = 0;
  std::int64_t scanned_bytes_ = 0;
  std::int64_t subnormals_ = 0;
};

// Ports say "FP32" or "I64", and attributes "f32" or "i64".
DType dtype_of(const std::string& text) {
  static const std::map<std::string, std::string> prefixes{
      {"f", "float"}, {"fp", "float"},  {"bf", "bfloat"},    {"i", "int"},
      {"u", "uint"},  {"bool", "bool"}, {"boolean", "bool"}, {"string", "string"}};
  const std::size_t digits = std::min(text.find_first_of("0123456789"), text.size());
  const auto prefix = prefixes.find(lower_case(text.substr(0, digits)));
  return prefix == prefixes.end() ? DType::unknown
                                  : dtype_named(prefix->second + text.substr(digits));
}

Port port_of(const pugi::xml_node& port, const std::string& fallback_name) {
  // A port's names are separated by commas, and a comma within one is escaped.
  const std::string names = port.attribute("names").value();
  Port result{names.empty() || contains(names, "\\,") ? fallback_name : split(names, ',').front(),
              dtype_of(port.attribute("precision").value()), std::vector<Dimension>{}};
  for (const pugi::xml_node dim : port.children("dim")) {
    const std::int64_t size = parse_integer(trimmed(dim.text().get())).value_or(-1);
    result.dimensions->push_back(size < 0 ? Dimension{} : Dimension{size});
  }
  return result;
}

// An If may number its outputs from 0, and not by their ports.
Body::Link link_of(const pugi::xml_node& owner, const pugi::xml_node& port, std::size_t layer) {
  const int id = port.attribute("external_port_id").as_int();
  Body::Link link{static_cast<std::size_t>(id), layer};
  std::size_t slot = 0;
  for (const pugi::xml_node outer : owner.child(port.name()).children("port")) {
    if (outer.attribute("id").as_int() == id) link.slot = slot;
    ++slot;
  }
  if (port.attribute("axis").empty()) return link;
  link.axis = port.attribute("axis").as_int();
  link.part_size = port.attribute("part_size").as_int(1);
  const int stride = port.attribute("stride").as_int(1);
  const std::pair range{port.attribute("start").as_int(0), port.attribute("end").as_int(-1)};
  link.is_whole = link.part_size > 0 && (stride == link.part_size ? range == std::pair{0, -1}
                                                                  : stride == -link.part_size &&
                                                                        range == std::pair{-1, 0});
  return link;
}

class Parser {
 public:
  Parser(Constants& constants, int depth) : constants_(constants), depth_(depth) {}

  Layers parse(const pugi::xml_node& net) {
    for (const pugi::xml_node layer : net.child("layers").children("layer")) {
      ids_[layer.attribute("id").value()] = nodes_.size();
      nodes_.push_back({layer});
    }
    for (const pugi::xml_node edge : net.child("edges").children("edge")) {
      const std::size_t from = find(edge.attribute("from-layer").value());
      const std::size_t to = find(edge.attribute("to-layer").value());
      nodes_[to].edges[edge.attribute("to-port").value()] = {from,
                                                             edge.attribute("from-port").value()};
      nodes_[from].readers.push_back(to);
      ++nodes_[to].waits_for;
    }
    add_in_order();
    for (const Node& node : nodes_) {
      const std::string& type = layers_.in_order[node.position].type;
      if (type == "Parameter") layers_.parameters.push_back(node.position);
      if (type == "Result") layers_.results.push_back(node.position);
    }
    if (layers_.results.empty()) throw BadInput("it has no outputs");
    return std::move(layers_);
  }

 private:
  struct Node {
    pugi::xml_node xml;
    // Each input port maps to a node and that node's port.
    std::map<std::string, std::pair<std::size_t, std::string>> edges;
    std::vector<std::size_t> readers;
    int waits_for = 0;
    std::size_t position = 0;
    std::vector<std::string> output_ids;
  };

  std::size_t find(const std::string& id) const {
    if (!ids_.contains(id))
      throw BadInput("it is damaged: an edge leads to layer {}, which it lacks", id);
    return ids_.at(id);
  }

  void add_in_order() {
    std::set<std::size_t> ready;
    for (std::size_t i = 0; i < nodes_.size(); ++i) {
      if (nodes_[i].waits_for == 0) ready.insert(i);
    }
    while (!ready.empty()) {
      Node& node = nodes_[ready.extract(ready.begin()).value()];
      node.position = layers_.in_order.size();
      layers_.in_order.push_back(read_layer(node));
      for (const std::size_t reader : node.readers) {
        if (--nodes_[reader].waits_for == 0) ready.insert(reader);
      }
    }
    if (layers_.in_order.size() < nodes_.size())
      throw BadInput("it is damaged: its layers form a cycle");
  }

  Body read_body(const pugi::xml_node& owner, const std::string& branch) {
    constexpr int deepest = 32;
    if (depth_ == deepest)
      throw BadInput("its loops and branches are nested past the limit of {}", deepest);
    Parser inner(constants_, depth_ + 1);
    Body body{inner.parse(owner.child((branch + "body").c_str()))};
    const auto position = [&](const pugi::xml_node& xml, const char* key) {
      return inner.nodes_[inner.find(xml.attribute(key).value())].position;
    };
    for (const pugi::xml_node port : owner.child((branch + "port_map").c_str()).children()) {
      const std::size_t layer = position(port, "internal_layer_id");
      const bool is_input = std::string_view(port.name()) == "input";
      if (port.attribute("external_port_id").as_int() >= 0) {
        (is_input ? body.inputs : body.outputs).push_back(link_of(owner, port, layer));
      } else if (!is_input) {
        body.condition = layer;
      }
    }
    for (const pugi::xml_node edge : owner.child("back_edges").children("edge"))
      body.carried[position(edge, "to-layer")] = position(edge, "from-layer");
    return body;
  }

  Layer read_layer(Node& node) {
    Layer layer{node.xml.attribute("name").value(), node.xml.attribute("type").value()};
    for (const pugi::xml_attribute attribute : node.xml.child("data").attributes())
      layer.attributes[attribute.name()] = attribute.value();
    for (const std::string branch : {"", "then_", "else_"}) {
      if (!node.xml.child((branch + "body").c_str()).empty())
        layer.bodies.push_back(read_body(node.xml, branch));
    }
    layer.is_standard =
        std::string_view(node.xml.attribute("version").value()).starts_with("opset");
    for (const pugi::xml_node port : node.xml.child("input").children("port")) {
      const auto edge = node.edges.find(port.attribute("id").value());
      if (edge == node.edges.end())
        throw BadInput("it is damaged: an input of layer '{}' has no edge", layer.name);
      const Node& source = nodes_[edge->second.first];
      const auto output = std::ranges::find(source.output_ids, edge->second.second);
      if (output == source.output_ids.end())
        throw BadInput("it is damaged: layer '{}' reads a port that does not exist", layer.name);
      if (layer.type == "MatMul" && layer.inputs.empty())
        layers_.in_order[source.position].feeds_matrix_product = true;
      layer.inputs.push_back(
          {source.position, static_cast<std::size_t>(output - source.output_ids.begin())});
    }
    for (const pugi::xml_node port : node.xml.child("output").children("port")) {
      node.output_ids.emplace_back(port.attribute("id").value());
      layer.outputs.push_back(port_of(
          port, layer.outputs.empty() ? layer.name
                                      : fmt::format("{}.{}", layer.name, layer.outputs.size())));
    }
    const bool is_source = layer.type == "Parameter" || layer.type == "Const";
    if ((is_source && layer.outputs.empty()) || (layer.type == "Result" && layer.inputs.empty())) {
      throw BadInput("it is damaged: layer '{}' has no port", layer.name);
    }
    if (is_source && layer.attributes.contains("element_type"))
      layer.outputs[0].dtype = dtype_of(layer.attributes["element_type"]);
    if (layer.type == "Parameter" && layer.attributes["shape"] == "...")
      layer.outputs[0].dimensions.reset();
    if (layer.type == "Const") constants_.scan(layer);
    return layer;
  }

  Constants& constants_;
  int depth_;
  std::vector<Node> nodes_;
  std::map<std::string, std::size_t> ids_;
  Layers layers_;
};

}  // namespace

std::string Layer::text(const std::string& key) const {
  const auto found = attributes.find(key);
  return found == attributes.end() ? "" : lower_case(found->second);
}

Shape Layer::numbers(const std::string& key) const {
  Shape values;
  for (const std::string& part : split(text(key), ','))
    values.push_back(std::clamp<std::int64_t>(parse_integer(part).value(), INT32_MIN, INT32_MAX));
  return values;
}

Layers parse_layers(std::string_view xml, std::optional<std::string_view> constants) {
  constexpr std::size_t largest = 256'000'000;
  if (xml.size() > largest) {
    throw BadInput("it has {}, and the limit for an IR's XML is 256 MB", format_bytes(xml.size()));
  }
  pugi::xml_document document;
  const pugi::xml_parse_result parsed = document.load_buffer(xml.data(), xml.size());
  const pugi::xml_node net = document.child("net");
  if (net.empty())
    throw BadInput("it is HTML or XML, but not an OpenVINO model: did its download fail?");
  if (!parsed)
    throw BadInput("it is truncated or damaged at byte {}: {}", parsed.offset,
                   parsed.description());
  if (const int version = net.attribute("version").as_int(); version < 10) {
    throw BadInput("it is an IR of version {}, and OpenVINO reads 10 and later", version);
  }
  Constants stored(constants);
  Layers layers = Parser(stored, 0).parse(net);
  layers.subnormal_weights = stored.subnormals();
  return layers;
}

}  // namespace infermeter::ir_format
