#include "passes/profile/host/counterparts.hpp"

#include <algorithm>
#include <regex>

#include "base/text.hpp"
#include "model/flow.hpp"
#include "prepare/layer_description.hpp"

namespace infermeter::profile_pass {
namespace {

// The table of an alignment takes four bytes for each pair of nodes.
constexpr std::size_t most_pairs = 50'000'000;

struct Node {
  std::string name;
  std::string plain_name;  // It lacks what a quantiser appends.
  std::size_t family = 0;
  bool is_product = false;
  bool is_light = false;
  std::optional<std::int64_t> elements;
  std::optional<std::int64_t> macs;
  std::optional<std::size_t> partner;
};
using Nodes = std::vector<Node>;

// One operator has a name in each format, and another once it is quantised.
std::string family_name(const std::string& op) {
  static const std::map<std::string, std::string> synonyms{
      {"maxpoold", "maxpool"},      {"averagepoold", "averagepool"},
      {"avgpool", "averagepool"},   {"globalaveragepool", "mean"},
      {"reducemean", "mean"},       {"concatenation", "concat"},
      {"logistic", "sigmoid"},      {"multiply", "mul"},
      {"subtract", "sub"},          {"divide", "div"},
      {"mvn", "layernormalization"}};
  std::string plain = plain_op(op);
  if (names_a_product(op)) return contains(plain, "conv") ? "convolution" : "product";
  if (plain.starts_with("qlinear")) plain.erase(0, std::string_view("qlinear").size());
  return synonyms.contains(plain) ? synonyms.at(plain) : plain;
}

bool is_light(const Operator& source) {
  const auto is_size = [](const Port& port) {
    return port.dtype == DType::int64 || port.dtype == DType::boolean;
  };
  return source.body.empty() && (is_conversion(source.op) ||
                                 has({"flatten", "identity", "dropout"}, plain_op(source.op)) ||
                                 std::ranges::all_of(source.outputs, is_size));
}

void add_nodes(Nodes& nodes, const std::vector<Operator>& operators) {
  for (const Operator& source : operators) {
    if (source.op == "Constant" || source.op == "Const") continue;
    const auto extent = source.outputs.empty() ? std::nullopt : source.outputs[0].extent();
    nodes.push_back({.name = source.name,
                     .plain_name = source.name.ends_with("_quant")
                                       ? source.name.substr(0, source.name.rfind('_'))
                                       : source.name,
                     .family = std::hash<std::string>()(family_name(source.op)),
                     .is_product = names_a_product(source.op),
                     .is_light = is_light(source),
                     .elements = extent ? std::optional(extent->elements) : std::nullopt,
                     .macs = source.macs.value});
    add_nodes(nodes, source.body);
  }
}

// An exporter's counter, as in "Conv_12", shifts whenever a node is added before it.
bool is_counter(const std::string& name) {
  static const std::regex counter(R"((\w*_|\w+::\w+_|input\.)?\d+)");
  constexpr std::size_t longest = 100;
  return name.size() < longest && std::regex_match(name, counter);
}

std::map<std::string, std::optional<std::int64_t>> products_of(const Nodes& nodes) {
  std::map<std::string, std::optional<std::int64_t>> macs;
  for (const Node& node : nodes) {
    if (node.is_product) macs[node.plain_name] = node.macs;
  }
  return macs;
}

void pair_by_names(Nodes& rival, Nodes& baseline) {
  const bool counters_hold = products_of(rival) == products_of(baseline);
  std::multimap<std::string, std::size_t> unpaired;
  for (std::size_t j = 0; j < baseline.size(); ++j) unpaired.emplace(baseline[j].plain_name, j);
  for (std::size_t i = 0; i < rival.size(); ++i) {
    const auto found = unpaired.lower_bound(rival[i].plain_name);
    if (found == unpaired.end() || found->first != rival[i].plain_name) continue;
    Node& other = baseline[found->second];
    if (other.is_product != rival[i].is_product ||
        (is_counter(other.plain_name) && (!counters_hold || other.family != rival[i].family)))
      continue;
    rival[i].partner = found->second;
    other.partner = i;
    unpaired.erase(found);
  }
}

// The pairs that names have made are worth so much that the others must fit between them.
int likeness(const Node& own, const Node& other, std::size_t others_position) {
  constexpr int of_named_pair = 100;
  if (own.partner || other.partner) return own.partner == others_position ? of_named_pair : 0;
  if (own.family != other.family) return 0;
  const int of_output = own.elements == other.elements ? 4 : 2;
  const int of_work = own.macs == other.macs ? 20 : 4;
  return of_output + (own.is_product ? of_work : 0) + (own.plain_name == other.plain_name ? 1 : 0);
}

// This is Needleman and Wunsch's alignment, in which a gap costs nothing.
void pair_by_order(Nodes& rival, Nodes& baseline) {
  const auto has_partner = [](const Node& node) { return node.partner.has_value(); };
  if (std::ranges::all_of(rival, has_partner) || std::ranges::all_of(baseline, has_partner) ||
      rival.size() * baseline.size() > most_pairs)
    return;
  std::vector best(rival.size() + 1, std::vector<int>(baseline.size() + 1));
  for (std::size_t i = rival.size(); i-- > 0;) {
    for (std::size_t j = baseline.size(); j-- > 0;) {
      best[i][j] = std::max({best[i + 1][j], best[i][j + 1],
                             best[i + 1][j + 1] + likeness(rival[i], baseline[j], j)});
    }
  }
  for (std::size_t i = 0, j = 0; i < rival.size() && j < baseline.size();) {
    const int gain = likeness(rival[i], baseline[j], j);
    if (gain > 0 && best[i][j] == best[i + 1][j + 1] + gain) {
      rival[i].partner = j;
      baseline[j++].partner = i++;
    } else {
      ++(best[i][j] == best[i + 1][j] ? i : j);
    }
  }
}

}  // namespace

Counterparts find_counterparts(const Graph& rival, const Graph& baseline) {
  Nodes own;
  Nodes theirs;
  add_nodes(own, rival.operators);
  add_nodes(theirs, baseline.operators);
  pair_by_names(own, theirs);
  pair_by_order(own, theirs);
  Counterparts found;
  for (const Node& node : own) {
    if (node.is_light) found.light.insert(node.name);
    if (!node.partner) continue;
    found.in_baseline[node.name] = theirs[*node.partner].name;
    found.in_rival[theirs[*node.partner].name] = node.name;
  }
  for (const Node& node : theirs) {
    if (node.is_light) found.light.insert(node.name);
  }
  return found;
}

}  // namespace infermeter::profile_pass
