#include "model/flow.hpp"

#include <algorithm>
#include <unordered_map>

#include "base/text.hpp"

namespace infermeter {
namespace {

bool gives_new_values(const std::string& op) {
  const std::string plain = plain_op(op);
  return plain.starts_with("random") || has({"multinomial", "bernoulli", "readvariable"}, plain);
}

}  // namespace

std::string plain_op(std::string_view op) {
  std::string plain = lower_case(op);
  std::erase_if(plain, [](char c) { return c < 'a' || c > 'z'; });
  return plain;
}

bool names_a_product(std::string_view op) {
  const std::string plain = plain_op(op);
  const auto mentions = [&](std::string_view word) { return contains(plain, word); };
  return (mentions("conv") && !mentions("convert")) || mentions("matmul") || mentions("gemm") ||
         mentions("einsum") || mentions("fullyconnected") || mentions("innerproduct") ||
         mentions("matrixmultiply");
}

std::vector<bool> computed_from_sizes(const Flow& flow) {
  std::vector<bool> is_from_sizes(flow.size());
  const auto is_settled = [&](const Flow::Source& source) {
    return !source.is_data || (source.producer && is_from_sizes[*source.producer]);
  };
  for (std::size_t node = 0; node < flow.size(); ++node) {
    is_from_sizes[node] =
        has({"shape", "size"}, plain_op(flow[node].op)) ||
        (flow.data_sources(node) > 0 && std::ranges::all_of(flow.sources(node), is_settled));
  }
  return is_from_sizes;
}

// A name stands for its latest writer, since Caffe's layers work in place.
Flow::Flow(Graph graph, const std::vector<Port>& inputs)
    : graph_(std::move(graph)), links_(graph_.operators.size()) {
  std::unordered_map<std::string, Source> known;
  for (const Port& input : inputs) known[input.name] = {input.name, {}, true, true, input.extent()};
  for (const Port& output : graph_.outputs) outputs_.insert(output.name);
  for (std::size_t node = 0; node < size(); ++node) {
    const Operator& self = graph_.operators[node];
    Links& links = links_[node];
    links.sources.reserve(self.inputs.size());
    std::vector<std::string> names = self.inputs;
    names.insert(names.end(), self.captures.begin(), self.captures.end());
    for (std::size_t slot = 0; slot < names.size(); ++slot) {
      const auto found = known.find(names[slot]);
      if (found == known.end() && names[slot].empty()) continue;
      Source source = found == known.end() ? Source{names[slot]} : found->second;
      if (slot < self.input_extents.size()) source.extent = self.input_extents[slot];
      connect(std::move(source), node);
    }
    links.is_constant = links.is_constant && !gives_new_values(self.op);
    links.is_product = names_a_product(self.op) || self.macs.value > 0;
    for (const Port& output : self.outputs) {
      known[output.name] = {output.name, node, !links.is_constant, output.kind == "tensor",
                            output.extent()};
    }
  }
  mark_dead_nodes();
}

void Flow::connect(Source source, std::size_t node) {
  links_[node].is_constant &= !source.is_data;
  if (source.producer) {
    std::vector<std::size_t>& consumers = links_[*source.producer].consumers;
    if (consumers.empty() || consumers.back() != node) consumers.push_back(node);
  }
  links_[node].sources.push_back(std::move(source));
}

void Flow::mark_dead_nodes() {
  for (std::size_t node = size(); node-- > 0;) {
    // An operator without results is there for its effect, as on a variable.
    links_[node].is_dead =
        !(*this)[node].outputs.empty() && !feeds_output(node) &&
        std::ranges::all_of(consumers(node), [&](std::size_t next) { return is_dead(next); });
  }
}

std::optional<std::size_t> Flow::sole_consumer(std::size_t node) const {
  if (consumers(node).size() != 1 || feeds_output(node)) return std::nullopt;
  return consumers(node)[0];
}

std::vector<std::size_t> Flow::data_producers(std::size_t node) const {
  std::vector<std::size_t> producers;
  for (const Source& source : sources(node)) {
    if (source.is_data && source.producer) producers.push_back(*source.producer);
  }
  return producers;
}

std::size_t Flow::data_sources(std::size_t node) const {
  return std::ranges::count_if(sources(node), &Source::is_data);
}

bool Flow::feeds_output(std::size_t node) const {
  return std::ranges::any_of((*this)[node].outputs,
                             [&](const Port& port) { return is_output(port.name); });
}

}  // namespace infermeter
