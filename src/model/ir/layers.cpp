#include "model/ir/layers.hpp"

#include <algorithm>
#include <set>

#include <pugixml.hpp>

#include "base/elements.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "model/known_tensor.hpp"

namespace infermeter::ir_format {
namespace {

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
  // Its names are separated by commas, and a comma within one is escaped.
  const std::string names = port.attribute("names").value();
  Port result{names.empty() || contains(names, "\\,") ? fallback_name : split(names, ',').front(),
              dtype_of(port.attribute("precision").value()), std::vector<Dimension>{}};
  for (const pugi::xml_node dim : port.children("dim")) {
    const std::int64_t size = parse_integer(trimmed(dim.text().get())).value_or(-1);
    result.dimensions->push_back(size < 0 ? Dimension{} : Dimension{size});
  }
  return result;
}

bool is_uniform(DType dtype, std::string_view bytes) {
  const std::size_t width =
      std::min<std::size_t>(std::max(bits_per_element(dtype) / 8, 1), bytes.size());
  return bytes.starts_with(bytes.substr(width));
}

class Parser {
 public:
  explicit Parser(std::optional<std::string_view> constants) : constants_(constants) {}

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
    std::map<std::string, std::pair<std::size_t, std::string>>
        edges;  // By port: a node and its port.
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

  Layer read_layer(Node& node) {
    Layer layer{node.xml.attribute("name").value(), node.xml.attribute("type").value()};
    for (const pugi::xml_attribute attribute : node.xml.child("data").attributes())
      layer.attributes[attribute.name()] = attribute.value();
    layer.has_body = !node.xml.child("body").empty() || !node.xml.child("then_body").empty();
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
    if (layer.type == "Const") scan_constant(layer);
    return layer;
  }

  void scan_constant(Layer& layer) {
    if (!constants_)
      throw BadInput("its weights are missing: put the .bin file of the same name beside it");
    const std::int64_t offset = parse_integer(layer.attributes["offset"]).value_or(-1);
    const std::int64_t size = parse_integer(layer.attributes["size"]).value_or(-1);
    if (offset < 0 || size < 0)
      throw BadInput("it is damaged: constant '{}' has no place in the .bin file", layer.name);
    if (saturating_sum(offset, size) > std::ssize(*constants_)) {
      throw BadInput("its .bin file is too short: it has {} bytes, and constant '{}' needs {}",
                     constants_->size(), layer.name, saturating_sum(offset, size));
    }
    const DType dtype = layer.outputs[0].dtype;
    const std::string_view bytes = constants_->substr(offset, size);
    const auto [known, is_new] = scans_.try_emplace({offset, size}, Scan{layers_.in_order.size()});
    if (is_new) {
      scanned_bytes_ += size;
      if (scanned_bytes_ > 4 * std::ssize(*constants_))
        throw BadInput("it is damaged: its constants overlap");
      layers_.subnormal_weights += count_subnormals(dtype, bytes);
      known->second.is_uniform = is_uniform(dtype, bytes);
    }
    // OpenVINO stores equal bytes once. Zeros or ones are equal by chance, and others by sharing.
    layer.place = known->second.is_uniform ? layers_.in_order.size() : known->second.first_layer;
    layer.integers = integers_in(dtype, bytes);
    constexpr std::int64_t most_scales = 8;
    if (element_kind(dtype) != ElementKind::floating || size > byte_size(dtype, {most_scales}))
      return;
    for (std::int64_t i = 0; i < size / byte_size(dtype, {}); ++i)
      layer.reals.push_back(static_cast<double>(element_at(dtype, bytes, i)));
  }

  struct Scan {
    std::size_t first_layer = 0;
    bool is_uniform = false;
  };

  std::map<std::pair<std::int64_t, std::int64_t>, Scan> scans_;  // By offset and size.
  std::int64_t scanned_bytes_ = 0;
  std::optional<std::string_view> constants_;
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
    throw BadInput("it has {}, and the limit for an IR's XML is 256 MB",
                   format_bytes(static_cast<double>(xml.size())));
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
  return Parser(constants).parse(net);
}

}  // namespace infermeter::ir_format
