#include "predict/kernel_costs.hpp"

#include <algorithm>
#include <cmath>
#include <mutex>
#include <unordered_map>

#include "base/error.hpp"
#include "base/json.hpp"

namespace infermeter::predict {
namespace {

constexpr std::size_t most_remembered = 200'000;
// A price is linear in its terms, so it holds somewhat beyond the largest that was seen.
constexpr double trusted_reach = 3;
constexpr double least_share_in_doubt = 0.01;

std::size_t group_of(const Node& node) { return static_cast<std::size_t>(node.kind.group); }

// Each fused node goes to the layer of its neighbour, and so does the little time that it has.
std::vector<PredictedLayer> layers_of(const std::vector<Node>& nodes,
                                      const std::vector<KernelEstimator::Outlook>& outlooks,
                                      const std::vector<double>& ms) {
  std::vector<std::optional<std::size_t>> layer_of(nodes.size());
  std::vector<PredictedLayer> layers;
  const auto start_layer = [&](std::size_t i) {
    layer_of[i] = layers.size();
    layers.push_back({nodes[i].name, nodes[i].op});
  };
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    if (outlooks[i].leads >= 0.5) {
      start_layer(i);
    } else if (nodes[i].producer && !outlooks[i].joins_later) {
      layer_of[i] = layer_of[*nodes[i].producer];
    }
  }
  for (std::size_t i = nodes.size(); i-- > 0;) {
    if (!layer_of[i] && nodes[i].consumer) layer_of[i] = layer_of[*nodes[i].consumer];
  }
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    if (!layer_of[i] && nodes[i].producer) layer_of[i] = layer_of[*nodes[i].producer];
    if (!layer_of[i]) start_layer(i);
    PredictedLayer& layer = layers[layer_of[i].value()];
    layer.nodes.push_back(nodes[i].name);
    layer.ms += ms[i];
  }
  return layers;
}

void note_doubts(Estimate& estimate, const Node& node, double ms, const KernelCosts& costs,
                 const Network& network) {
  const auto kind = costs.kinds.find(node.kind.name);
  if (kind == costs.kinds.end()) return estimate.doubt_op(node.kind.name, ms);
  if (const auto name = network.at_other_precision(node)) return estimate.doubt_op(*name, ms);
  if (!node.is_sized)
    return estimate.doubt_size(node.op + " of a size that is not known", ms, HUGE_VAL);
  double times_beyond = node.window / std::max(kind->second.largest_window, 1.0);
  for (const Term term : {work, activation_bytes, weight_bytes})
    times_beyond =
        std::max(times_beyond, node.terms[term] / std::max(kind->second.largest[term], 1.0));
  if (times_beyond > trusted_reach && ms > least_share_in_doubt * estimate.ms)
    estimate.doubt_size(fmt::format("{}, larger than any it saw", node.op), ms, times_beyond);
}

}  // namespace

INFERMETER_DEFINE_JSON(KindCosts, prices, largest, largest_window, error)
INFERMETER_DEFINE_JSON(KernelCosts, kinds, prices_of_groups, call_ms, smallest_batch, largest_batch,
                       usual_error, leads, joins_later, factors)

void KernelCosts::validate() const {
  const auto require_terms = [](const stats::Terms& terms) {
    if (terms.size() != terms_of_a_node || !std::ranges::all_of(terms, is_sane))
      throw BadInput("a kind of kernel has wrong prices");
  };
  std::ranges::for_each(prices_of_groups, require_terms);
  for (const auto& [name, kind] : kinds) {
    require_terms(kind.prices);
    require_terms(kind.largest);
    if (!is_sane(kind.error)) throw BadInput("a kind of kernel has a wrong error");
  }
  if (!std::ranges::all_of(std::array{call_ms, usual_error}, is_sane) || call_ms == 0 ||
      smallest_batch < 1 || largest_batch < 1)
    throw BadInput("a call has a wrong cost");
  const auto fits = [](const Forest& forest) {
    return forest.features_needed() <= features_of_a_node;
  };
  if (!fits(leads) || !fits(joins_later) || !std::ranges::all_of(factors, fits))
    throw BadInput("a tree splits on an unknown feature");
}

double KernelCosts::price_of(const Node& node) const {
  const auto kind = kinds.find(node.kind.name);
  return stats::cost_of(
      node.terms, kind == kinds.end() ? prices_of_groups.at(group_of(node)) : kind->second.prices);
}

double KernelCosts::error_by_kind(const Network& network) const {
  double all_ms = call_ms;
  double error_ms = call_ms * usual_error;
  for (const Node& node : network.nodes) {
    // An elementwise node is mostly fused, and then has no cost to be wrong about.
    if (node.kind.is_elementwise) continue;
    const auto kind = kinds.find(node.kind.name);
    const double ms = price_of(node);
    all_ms += ms;
    error_ms += ms * (kind == kinds.end() ? 1 : kind->second.error);
  }
  return error_ms / all_ms;
}

struct KernelEstimator::Memory {
  std::mutex turn;
  std::unordered_map<std::string, Outlook> outlooks;  // The key is the bytes of a node's features.
};

KernelEstimator::KernelEstimator(const KernelCosts& costs)
    : costs_(costs), memory_(std::make_shared<Memory>()) {}

KernelEstimator::Outlook KernelEstimator::outlook_for(const Node& node) const {
  if (!costs_.kinds.contains(node.kind.name)) return {.leads = 1};
  std::string key(reinterpret_cast<const char*>(node.features.data()),
                  std::span(node.features).size_bytes());
  if (const std::scoped_lock lock(memory_->turn); memory_->outlooks.contains(key))
    return memory_->outlooks.at(key);
  const Outlook outlook{1 / (1 + std::exp(-costs_.leads.sum_for(node.features))),
                        costs_.joins_later.sum_for(node.features) > 0,
                        std::exp(costs_.factors.at(group_of(node)).sum_for(node.features))};
  const std::scoped_lock lock(memory_->turn);
  if (memory_->outlooks.size() >= most_remembered) memory_->outlooks.clear();
  return memory_->outlooks[std::move(key)] = outlook;
}

// A node counts by the chance that it has a kernel, which errs less than a hard decision would.
Estimate KernelEstimator::estimate(const Network& network) const {
  Estimate estimate;
  estimate.spread = costs_.usual_error + costs_.error_by_kind(network);
  std::vector<Outlook> outlooks;
  std::vector<double> ms;
  for (const Node& node : network.nodes) {
    const Outlook& outlook = outlooks.emplace_back(outlook_for(node));
    estimate.ms += ms.emplace_back(outlook.leads * outlook.factor * costs_.price_of(node));
  }
  const double in_kernels_ms = estimate.ms;
  estimate.ms += costs_.call_ms;
  for (double& part : ms) part *= in_kernels_ms > 0 ? estimate.ms / in_kernels_ms : 0;
  estimate.layers = layers_of(network.nodes, outlooks, ms);

  for (std::size_t i = 0; i < ms.size(); ++i)
    note_doubts(estimate, network.nodes[i], ms[i], costs_, network);
  estimate.doubt_batch(network.batch, costs_.smallest_batch, costs_.largest_batch);
  // Both branches of such an If have been counted.
  for (const std::string& node : network.data_dependent_operators) {
    if (node.starts_with("If "))
      estimate.doubt_size(node + ", whose branch the data decide", estimate.ms, HUGE_VAL);
  }
  return estimate;
}

}  // namespace infermeter::predict
