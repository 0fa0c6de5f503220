#include "predict/space_costs.hpp"

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "base/json.hpp"
#include "networks/nb201_space.hpp"
#include "networks/networks.hpp"

namespace infermeter::predict {
namespace {

// A table's rows cover their space, so a model not far beyond them is already of another.
constexpr double reach_of_rows = 1.5;

struct Edge {
  int from;
  int to;
};
constexpr std::array<Edge, 6> cell_edges{{{0, 1}, {0, 2}, {1, 2}, {0, 3}, {1, 3}, {2, 3}}};

std::string title_of_space(const std::string& space) {
  return space.empty() ? "models that are not of NAS-Bench-201"
                       : fmt::format("the networks {}:N", space);
}

}  // namespace

// A converter may drop the edges that carry zeros or lead nowhere, so those that remain are counted
// too. Convolutions that read one node may share its activation.
std::optional<Member> cell_member(const std::string& name) {
  using networks::nb201::Op;
  if (networks::expand_name(name).empty()) return std::nullopt;
  const std::optional<std::string> architecture = networks::architecture_of(name);
  if (!architecture) return std::nullopt;
  const networks::nb201::Cell cell = networks::nb201::parse_cell(*architecture);
  std::array<bool, 4> is_fed{true};
  std::array<bool, 4> is_used{false, false, false, true};
  for (std::size_t i = 0, last = cell.size() - 1; i <= last; ++i) {
    is_fed.at(cell_edges.at(i).to) |= cell.at(i) != Op::none && is_fed.at(cell_edges.at(i).from);
    is_used.at(cell_edges.at(last - i).from) |=
        cell.at(last - i) != Op::none && is_used.at(cell_edges.at(last - i).to);
  }
  constexpr std::size_t operations = 5;
  std::array<std::array<double, operations>, 3> counts{};
  std::array<bool, 4> is_activated{};
  std::array<double, 4> depth{};
  Member member{name.substr(0, name.find(':')), {1}};
  for (std::size_t i = 0; i < cell.size(); ++i) {
    const auto [from, to] = cell_edges.at(i);
    const auto op = static_cast<std::size_t>(cell.at(i));
    const bool is_convolution = cell.at(i) == Op::nor_conv_1x1 || cell.at(i) == Op::nor_conv_3x3;
    ++counts[0].at(op);
    counts[1].at(op) += is_used.at(to) ? 1 : 0;
    counts[2].at(op) += is_used.at(to) && is_fed.at(from) ? 1 : 0;
    is_activated.at(from) |= is_convolution;
    if (cell.at(i) != Op::none)
      depth.at(to) = std::max(depth.at(to), depth.at(from) + (is_convolution ? 1 : 0));
    member.features.push_back(static_cast<std::int16_t>(op));
    if (const std::string& own = networks::nb201::name_of(cell.at(i)); !has(member.ops, own))
      member.ops.push_back(own);
  }
  for (const auto& count : counts)
    member.terms.insert(member.terms.end(), count.begin(), count.end());
  // A converter may reduce a network whose cells give only zeros to a constant.
  if (!is_fed.back()) member.ops.emplace_back("a cell with no path to its output");
  member.terms.insert(member.terms.end(),
                      {static_cast<double>(std::ranges::count(is_activated, true)), depth.back(),
                       static_cast<double>(is_fed.back())});
  member.features.insert(member.features.end(), member.terms.begin(), member.terms.end());
  member.macs = counts[0][static_cast<std::size_t>(Op::nor_conv_1x1)] +
                9 * counts[0][static_cast<std::size_t>(Op::nor_conv_3x3)];
  return member;
}

// The terms are the totals of the nodes' own, apart for each way in which a device may run them.
Member member_of(const Network& network) {
  enum Part : std::size_t { depthwise = Kind::groups, elementwise, parts };
  Member member{.terms = stats::Terms(parts * std::size_t{terms_of_a_node} + 1),
                .macs = network.macs,
                .batch = network.batch};
  member.terms.back() = 1;
  for (const Node& node : network.nodes) {
    auto part = static_cast<std::size_t>(node.kind.group);
    if (node.kind.name == "Conv, depthwise") part = depthwise;
    if (node.kind.is_elementwise) part = elementwise;
    for (std::size_t term = 0; term < terms_of_a_node; ++term)
      member.terms[part * terms_of_a_node + term] += node.terms[term];
    const std::string op = network.at_other_precision(node).value_or(node.kind.name);
    if (!has(member.ops, op)) member.ops.push_back(op);
  }
  for (const double term : member.terms)
    member.features.push_back(static_cast<std::int16_t>(16 * std::log2(1 + term)));
  return member;
}

INFERMETER_DEFINE_JSON(SpaceCosts, space, prices, ops, fewest_macs, most_macs, smallest_batch,
                       largest_batch, factors)

void SpaceCosts::validate() const {
  const Member any = space.empty() ? member_of({}) : cell_member("nb201:0").value();
  if (prices.size() != any.terms.size() || !std::ranges::all_of(prices, is_sane) ||
      !is_sane(fewest_macs) || !is_sane(most_macs) || smallest_batch < 1 || largest_batch < 1)
    throw BadInput("its space has wrong prices");
  if (factors.features_needed() > any.features.size())
    throw BadInput("a tree splits on an unknown feature");
}

Estimate SpaceCosts::estimate(const Member& member) const {
  if (member.space != space)
    throw BadInput("the predictor has learned only {}, from a table", title_of_space(space));
  Estimate estimate;
  estimate.ms = stats::cost_of(member.terms, prices) * std::exp(factors.sum_for(member.features));
  const auto is_unknown = [&](const std::string& op) { return !has(ops, op); };
  const auto unknown = static_cast<double>(std::ranges::count_if(member.ops, is_unknown));
  for (const std::string& op : member.ops) {
    if (is_unknown(op)) estimate.doubt_op(op, estimate.ms / unknown);
  }
  estimate.doubt_batch(member.batch, smallest_batch, largest_batch);
  // The cells of NAS-Bench-201 all have the same sizes.
  const double beyond =
      std::max((member.macs + 1) / (most_macs + 1), (fewest_macs + 1) / (member.macs + 1));
  if (space.empty() && beyond > reach_of_rows)
    estimate.doubt_size("MACs beyond those of the table's rows", estimate.ms, beyond * beyond);
  return estimate;
}

}  // namespace infermeter::predict
