#include "prepare/layer_description.hpp"

#include <algorithm>
#include <map>

#include "base/text.hpp"
#include "prepare/modules.hpp"

namespace infermeter {
namespace {

// A lookup reads only what it gives, and a Shape reads no values at all.
std::optional<Extent> extent_read(const Operator& node, const Flow::Source& source) {
  const std::string op = plain_op(node.op);
  if (op == "shape" || op == "shapeof") return Extent{};
  const bool picks = contains(op, "gather") || contains(op, "slice") || op == "embeddinglookup";
  const auto result = picks && !node.outputs.empty() ? node.outputs[0].extent() : std::nullopt;
  return result && source.extent && result->bytes < source.extent->bytes ? result : source.extent;
}

// What enters and leaves the nodes, and their weights, each once.
std::optional<std::int64_t> bytes_of(const Flow& flow, const std::vector<std::size_t>& nodes) {
  const auto is_inside = [&](std::size_t node) { return std::ranges::binary_search(nodes, node); };
  std::map<std::string, std::optional<Extent>> read;
  Count total;
  const auto add = [&](const std::optional<Extent>& extent) {
    total += extent ? Count{extent->bytes} : Count::unknown("");
  };
  for (const std::size_t node : nodes) {
    const Operator& self = flow[node];
    for (const Flow::Source& source : flow.sources(node)) {
      if (source.producer && is_inside(*source.producer)) continue;
      const std::optional<Extent> extent = extent_read(self, source);
      const auto [known, is_new] = read.try_emplace(source.tensor, extent);
      if (!extent || (known->second && extent->bytes > known->second->bytes))
        known->second = extent;
    }
    if (self.input_extents.empty() && self.parameters.value)
      total += {saturating_product(*self.parameters.value, sizeof(float))};
    if (!flow.feeds_output(node) && std::ranges::all_of(flow.consumers(node), is_inside)) continue;
    for (const Port& output : self.outputs) add(output.extent());
  }
  for (const auto& [tensor, extent] : read) add(extent);
  return total.value;
}

}  // namespace

bool is_conversion(std::string_view op) {
  static const std::vector<std::string> words{"reorder", "memcpy",  "transpose", "cast",
                                              "convert", "reshape", "quantize",  "pack",
                                              "copy",    "squeeze"};
  const std::string plain = plain_op(op);
  return !names_a_product(op) && !contains(plain, "broadcast") &&
         std::ranges::any_of(words, [&](const std::string& word) { return contains(plain, word); });
}

bool is_elementwise(std::string_view op) {
  static const std::vector<std::string> types = split(
      "add sub subtract mul multiply div divide sum eltwise scale bias batchnorm "
      "batchnormalization "
      "batchnorminference relu reluto relunto leakyrelu prelu elu gelu clip clamp sigmoid logistic "
      "hardsigmoid hardswish hswish swish tanh erf exp sqrt pow neg abs quantizelinear "
      "fakequantize",
      ' ');
  return has(types, plain_op(op));
}

std::size_t principal_of(const Flow& flow, const std::vector<std::size_t>& nodes) {
  return *std::ranges::max_element(nodes, {}, [&](std::size_t node) {
    const Operator& self = flow[node];
    return std::tuple(!flow.is_constant(node), self.macs.value.value_or(0), flow.is_product(node),
                      self.conversion == Operator::Conversion::none, !is_conversion(self.op),
                      !is_elementwise(self.op));
  });
}

std::int64_t weight_bytes_of(const Flow& flow, const std::vector<std::size_t>& nodes) {
  std::int64_t bytes = 0;
  for (const std::size_t node : nodes) {
    for (const Flow::Source& source : flow.sources(node)) {
      if (!source.is_data &&
          !(source.producer && std::ranges::binary_search(nodes, *source.producer)))
        bytes += extent_read(flow[node], source).value_or(Extent{}).bytes;
    }
    if (flow[node].input_extents.empty())
      bytes += flow[node].parameters.value.value_or(0) * std::int64_t{sizeof(float)};
  }
  return bytes;
}

void describe_nodes(Layer& layer, const Flow& flow, const std::vector<std::size_t>& nodes,
                    std::size_t named, std::int64_t batch) {
  const Operator& principal = flow[named];
  layer.name = principal.name;
  layer.op = principal.op;
  layer.module = module_of(flow, named);
  Count macs;
  for (const std::size_t node : nodes) {
    const Operator& self = flow[node];
    if (self.op == "Constant" && &self != &principal) continue;
    layer.nodes.push_back(self.name);
    macs += self.macs;
    if (!flow.is_constant(node) && self.op != layer.op && !has(layer.other_ops, self.op))
      layer.other_ops.push_back(self.op);
  }
  layer.macs = macs.value ? std::optional(*macs.value / batch) : std::nullopt;
  layer.bytes = bytes_of(flow, nodes);
}

}  // namespace infermeter
