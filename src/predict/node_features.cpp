#include "predict/node_features.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <set>
#include <tuple>
#include <unordered_map>
#include <utility>

namespace infermeter::predict {
namespace {

// A larger tensor that follows from sizes, such as a mask, costs what its elements do.
constexpr std::int64_t most_sizes = 16;

// Four steps for each doubling are finer than the noise of a kernel's time.
double logarithmic(double value) { return std::round(4 * std::log2(1 + value)); }

// Tells how many times a size can be halved, which decides whether vectors are full.
double alignment(std::int64_t size) {
  return std::min(std::countr_zero(static_cast<std::uint64_t>(size)), 7);
}

double size_at(const Shape& shape, std::ptrdiff_t axis) {
  if (axis < 0) axis += std::ssize(shape);
  return axis >= 0 && axis < std::ssize(shape) ? static_cast<double>(shape[axis]) : 1;
}

// A chain is a run of elementwise nodes that each have one consumer, which a runtime may fuse.
struct Chain {
  std::int16_t end = 0;  // This is the code of the node beyond it.
  int length = 0;
  int activations = 0;
  int costly = 0;
  int joins = 0;  // So many of its nodes have a second operand that is not constant.
};

// What the features are made of. A neighbour that is absent reads as the defaults.
struct Facts {
  std::size_t position = 0;  // This is its place in the flow.
  Shape operand;
  Shape result;
  std::vector<std::size_t> producers;
  std::vector<std::size_t> consumers;
  std::size_t first_twin = 0;  // The first node that computes the same is this one.
  int distinct_consumers = 0;
  Chain before;
  Chain after;
  // These are the nearest nodes that are not elementwise, however many consumers lie between.
  std::optional<std::size_t> upstream;
  std::optional<std::size_t> downstream;
  bool is_from_sizes = false;
  // A runtime may give convolutions a layout in blocks, and convert it for nodes that lack it.
  bool is_blocked = false;
  int conversions_in = 0;  // It is the first to need so many of its operands in the other layout.
  bool is_converted = false;  // A consumer needs its result in the other layout.
};

class Describer {
 public:
  Describer(const Flow& flow, const std::vector<Port>& inputs) : flow_(flow), places_(flow.size()) {
    for (const Port& input : inputs) shapes_[input.name] = input.shape().value_or(Shape{});
    const std::vector<bool> is_from_sizes = computed_from_sizes(flow);
    for (std::size_t position = 0; position < flow.size(); ++position) {
      if (!flow.is_constant(position) && !flow.is_dead(position))
        add(position, is_from_sizes[position]);
    }
    find_twins();
    for (std::size_t i = 0; i < nodes_.size(); ++i) look_back(i);
    for (std::size_t i = nodes_.size(); i-- > 0;) look_ahead(i);
    for (std::size_t i = 0; i < nodes_.size(); ++i) follow_layout(i);
  }

  std::vector<Node> finish(const Circumstances& circumstances) {
    double all_weight_bytes = 0;
    double most_activation_bytes = 0;
    for (const Node& node : nodes_) {
      all_weight_bytes += node.terms[weight_bytes];
      most_activation_bytes = std::max(most_activation_bytes, node.terms[activation_bytes]);
    }
    for (std::size_t i = 0; i < nodes_.size(); ++i) {
      Features& features = nodes_[i].features;
      features.reserve(features_of_a_node);
      add_sizes(i);
      add_neighbours(i);
      // What stays in a cache from call to call goes by the whole network.
      append(i, {std::round(logarithmic(std::floor(all_weight_bytes / 0x20000)) / 4),
                 std::round(logarithmic(std::floor(most_activation_bytes / 0x8000)) / 4),
                 logarithmic(static_cast<double>(circumstances.batch)),
                 static_cast<double>(circumstances.sizes_are_open),
                 static_cast<double>(circumstances.weights_are_inputs)});
      add_layout(i);
    }
    return std::move(nodes_);
  }

 private:
  void add(std::size_t position, bool is_from_sizes) {
    const Operator& self = flow_[position];
    const std::size_t place = nodes_.size();
    places_[position] = place;
    Facts facts{.position = position, .first_twin = place, .is_from_sizes = is_from_sizes};
    const auto& sources = flow_.sources(position);
    const auto data = std::ranges::find_if(sources, &Flow::Source::is_data);
    if (data != sources.end()) facts.operand = shapes_[data->tensor];
    for (const Port& output : self.outputs) shapes_[output.name] = output.shape().value_or(Shape{});
    if (!self.outputs.empty()) facts.result = shapes_[self.outputs[0].name];
    for (const std::size_t producer : flow_.data_producers(position)) {
      facts.producers.push_back(places_[producer]);
      facts_[places_[producer]].consumers.push_back(place);
    }

    const bool is_product = flow_.is_product(position);
    const bool works_on_sizes = is_from_sizes && element_count(facts.result) <= most_sizes;
    const std::string kind =
        works_on_sizes ? arithmetic_on_sizes
                       : name_of_kind(flow_, position, std::lround(size_at(facts.operand, 1)));
    Node node{self.name, self.op, kind_named(kind, is_product && !works_on_sizes)};
    node.terms = works_on_sizes ? stats::Terms{1, 0, 0, 0} : terms_of(position);
    if (!self.window.empty()) node.window = static_cast<double>(std::ranges::max(self.window));
    node.is_sized = works_on_sizes || std::ranges::all_of(self.outputs, [](const Port& output) {
                      return output.extent().has_value();
                    });
    if (!facts.producers.empty()) node.producer = std::ranges::max(facts.producers);
    if (!node.is_sized && node.producer)
      node.terms[activation_bytes] =
          std::max(node.terms[activation_bytes], nodes_[*node.producer].terms[activation_bytes]);
    nodes_.push_back(std::move(node));
    facts_.push_back(std::move(facts));
  }

  // Only a product reads all of its constant operands, as a table's lookup does not.
  stats::Terms terms_of(std::size_t position) const {
    const Operator& self = flow_[position];
    const bool is_product = flow_.is_product(position);
    stats::Terms terms{1, 0, 0, 0};
    double elements = 0;
    for (const Port& output : self.outputs) {
      const Extent extent = output.extent().value_or(Extent{});
      elements += static_cast<double>(extent.elements);
      terms[activation_bytes] += static_cast<double>(extent.bytes);
    }
    for (const Flow::Source& source : flow_.sources(position)) {
      if (source.is_data || is_product)
        terms[source.is_data ? activation_bytes : weight_bytes] +=
            static_cast<double>(source.extent.value_or(Extent{}).bytes);
    }
    terms[work] = is_product ? static_cast<double>(self.macs.value.value_or(0))
                             : elements * static_cast<double>(element_count(self.window));
    return terms;
  }

  // Twins give the same tensor under several names.
  const std::string& first_name_of(const Flow::Source& source) const {
    if (!source.is_data || !source.producer || flow_[*source.producer].outputs.size() != 1)
      return source.tensor;
    return flow_[facts_[facts_[places_[*source.producer]].first_twin].position].outputs.at(0).name;
  }

  // A runtime may compute only once what several nodes compute alike. Scalars are taken as equal.
  void find_twins() {
    std::map<std::tuple<std::string, Row, Shape, Shape>, std::size_t> first;
    for (std::size_t i = 0; i < nodes_.size(); ++i) {
      Row operands;
      for (const Flow::Source& source : flow_.sources(facts_[i].position)) {
        const bool is_scalar = !source.is_data && source.extent.value_or(Extent{}).elements == 1;
        operands.push_back(is_scalar && nodes_[i].kind.is_elementwise ? "" : first_name_of(source));
      }
      const Shape& window = flow_[facts_[i].position].window;
      facts_[i].first_twin =
          first.try_emplace({nodes_[i].op, operands, window, facts_[i].result}, i).first->second;
    }
    std::vector<std::set<std::size_t>> consumers(nodes_.size());
    for (const Facts& facts : facts_) {
      for (const std::size_t next : facts.consumers)
        consumers[facts.first_twin].insert(facts_[next].first_twin);
    }
    for (Facts& facts : facts_)
      facts.distinct_consumers = static_cast<int>(consumers[facts.first_twin].size());
  }

  Chain with_link(Chain chain, std::size_t i) const {
    ++chain.length;
    chain.activations += nodes_[i].kind.is_activation ? 1 : 0;
    chain.costly += nodes_[i].kind.is_costly ? 1 : 0;
    chain.joins += facts_[i].producers.size() > 1 ? 1 : 0;
    return chain;
  }

  // Of several operands' chains, one that starts at a product is the likeliest to take the node.
  void look_back(std::size_t i) {
    Facts& facts = facts_[i];
    const auto rank = [](const Chain& chain) {
      return std::tuple(chain.activations == 0 && chain.joins == 0 && chain.end > 0, chain.end);
    };
    for (const std::size_t producer : facts.producers) {
      const Kind& kind = nodes_[producer].kind;
      if (!facts.upstream)
        facts.upstream = kind.is_elementwise ? facts_[producer].upstream : producer;
      if (facts_[producer].distinct_consumers > 1) continue;
      const Chain chain =
          kind.is_elementwise ? with_link(facts_[producer].before, producer) : Chain{kind.code};
      if (rank(chain) >= rank(facts.before)) facts.before = chain;
    }
  }

  void look_ahead(std::size_t i) {
    Facts& facts = facts_[i];
    if (facts.consumers.empty()) return;
    const std::size_t next = facts.consumers.front();
    const Kind& kind = nodes_[next].kind;
    nodes_[i].consumer = next;
    facts.downstream = kind.is_elementwise ? facts_[next].downstream : next;
    if (facts.distinct_consumers == 1)
      facts.after = kind.is_elementwise ? with_link(facts_[next].after, next) : Chain{kind.code};
  }

  // A constant's axes tie a node to the file's layout, unless it is folded into a convolution.
  void follow_layout(std::size_t i) {
    Facts& facts = facts_[i];
    const Node& node = nodes_[i];
    const bool is_folded = facts.upstream && facts.before.activations + facts.before.joins == 0 &&
                           facts.before.end == nodes_[*facts.upstream].kind.code &&
                           nodes_[*facts.upstream].kind.group == Kind::Group::convolution;
    const bool has_constant = flow_.sources(facts.position).size() > facts.producers.size();
    const bool takes_any =
        node.kind.is_elementwise
            ? !has_constant || is_folded || node.op == "BatchNormalization"
            : node.op == "Concat" || node.op == "Resize" || node.kind.name == "Identity";
    const auto is_blocked = [&](std::size_t other) { return facts_[other].is_blocked; };
    facts.is_blocked =
        takes_any ? !facts.producers.empty() && std::ranges::all_of(facts.producers, is_blocked)
                  : node.op == "Conv" || node.op.ends_with("Pool");
    for (const std::size_t producer : facts.producers) {
      Facts& other = facts_[facts_[producer].first_twin];
      if (other.is_blocked != facts.is_blocked && !std::exchange(other.is_converted, true))
        ++facts.conversions_in;
    }
  }

  void append(std::size_t i, std::initializer_list<double> values) {
    for (const double value : values)
      nodes_[i].features.push_back(static_cast<std::int16_t>(std::clamp(value, -1000.0, 1000.0)));
  }

  // A convolution's inputs and results are channels, and a matrix product's are its last axes.
  void add_sizes(std::size_t i) {
    const Facts& facts = facts_[i];
    const Node& node = nodes_[i];
    const Operator& self = flow_[facts.position];
    const std::ptrdiff_t axis = node.kind.group == Kind::Group::matrix_product ? -1 : 1;
    const double inputs = size_at(facts.operand, axis);
    const double results = std::max(size_at(facts.result, axis), 1.0);
    const double elements = std::max(static_cast<double>(element_count(facts.result)), 1.0);
    const double positions_in =
        static_cast<double>(element_count(facts.operand)) / std::max(inputs, 1.0);
    const auto& sources = flow_.sources(facts.position);
    const double second =
        sources.size() > 1 ? static_cast<double>(sources[1].extent.value_or(Extent{}).elements) : 0;
    const double last_axis =
        self.axes && !self.axes->empty() ? static_cast<double>(self.axes->back()) : -9;
    const auto rank = static_cast<double>(facts.operand.size());
    const std::int64_t per_group =
        self.op == "Conv" ? channels_per_group(flow_, facts.position) : 0;
    append(i, {static_cast<double>(node.kind.code),
               logarithmic(node.terms[work]),
               logarithmic(node.terms[activation_bytes]),
               logarithmic(node.terms[weight_bytes]),
               logarithmic(node.terms[work] / elements),
               logarithmic(elements),
               logarithmic(inputs),
               logarithmic(results),
               logarithmic(elements / results),
               logarithmic(size_at(facts.result, -1)),
               logarithmic(size_at(facts.result, -2)),
               logarithmic(4 * positions_in * results / elements),
               logarithmic(size_at(self.window, -2)),
               logarithmic(size_at(self.window, -1)),
               logarithmic(static_cast<double>(per_group)),
               logarithmic(64 * second / elements),
               alignment(std::llround(inputs)),
               alignment(std::llround(results)),
               alignment(per_group),
               std::round(32 * results / (8 * std::ceil(results / 8))),
               std::round(32 * results / (16 * std::ceil(results / 16))),
               rank,
               last_axis == -1 ? 0 : rank - 1 - last_axis,
               static_cast<double>(!self.outputs.empty() && is_integer(self.outputs[0].dtype)),
               static_cast<double>(facts.is_from_sizes)});
  }

  void add_neighbours(std::size_t i) {
    const Facts& facts = facts_[i];
    const Node& node = nodes_[i];
    const auto code = [&](std::optional<std::size_t> other) {
      return other ? nodes_[*other].kind.code : -1.0;
    };
    const auto previous = [&](std::optional<std::size_t> other) {
      return other ? nodes_[*other].producer : other;
    };
    const auto next = [&](std::optional<std::size_t> other) {
      return other ? nodes_[*other].consumer : other;
    };
    const auto aligned = [&](std::optional<std::size_t> other, Shape Facts::*side) {
      return other ? alignment(std::llround(size_at(facts_[*other].*side, 1))) : -1;
    };
    const bool has_two = facts.producers.size() > 1;
    append(i, {code(node.producer),
               code(has_two ? std::optional(std::ranges::min(facts.producers)) : std::nullopt),
               code(previous(node.producer)),
               code(node.consumer),
               code(next(node.consumer)),
               code(next(next(node.consumer))),
               code(facts.upstream),
               code(facts.downstream),
               aligned(facts.upstream, &Facts::operand),
               aligned(facts.downstream, &Facts::result),
               static_cast<double>(flow_.data_sources(facts.position)),
               static_cast<double>(facts.consumers.size()),
               static_cast<double>(facts.distinct_consumers),
               node.producer ? static_cast<double>(facts_[*node.producer].consumers.size()) : 0,
               static_cast<double>(facts.first_twin != i),
               static_cast<double>(facts.before.end),
               static_cast<double>(facts.before.length),
               static_cast<double>(facts.before.activations),
               static_cast<double>(facts.before.joins),
               static_cast<double>(facts.after.length),
               static_cast<double>(facts.after.activations),
               static_cast<double>(facts.after.costly),
               static_cast<double>(facts.after.joins)});
  }

  void add_layout(std::size_t i) {
    const Facts& facts = facts_[i];
    const auto is_blocked = [&](std::size_t other) { return facts_[other].is_blocked; };
    append(i, {static_cast<double>(facts.is_blocked), static_cast<double>(facts.conversions_in),
               static_cast<double>(facts.is_converted),
               static_cast<double>(std::ranges::count_if(facts.producers, is_blocked))});
  }

  const Flow& flow_;
  std::vector<std::size_t> places_;  // This has the place among the nodes for each in the flow.
  std::unordered_map<std::string, Shape> shapes_;
  std::vector<Node> nodes_;
  std::vector<Facts> facts_;
};

}  // namespace

std::vector<Node> nodes_of(const Flow& flow, const std::vector<Port>& inputs,
                           const Circumstances& circumstances) {
  return Describer(flow, inputs).finish(circumstances);
}

}  // namespace infermeter::predict
