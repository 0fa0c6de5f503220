#include "model/inputs/legal_inputs.hpp"

#include <algorithm>
#include <deque>
#include <unordered_map>

#include <fmt/core.h>

#include "base/tensors/elements.hpp"
#include "base/text.hpp"

namespace infermeter {
namespace {

using Role = Use::Role;

// A route says how an input's values have changed on their way to a tensor.
struct Route {
  std::string tensor;
  std::int64_t least_added = 0;
  std::int64_t most_added = 0;
  bool transformed = false;
};

struct Demand {
  const Use* use;
  Route route;
};

// Returns every limit that the input's values meet, nearest first.
std::vector<Demand> demands_on(const Graph& graph, const std::string& input) {
  // Routes that part and rejoin multiply. The first few to a tensor stand for the rest.
  constexpr int most_routes_to_a_tensor = 4;
  std::unordered_map<std::string_view, std::vector<const Use*>> uses;
  for (const Use& use : graph.uses) uses[use.tensor].push_back(&use);
  std::unordered_map<std::string, int> routes_to;
  std::vector<Demand> demands;
  for (std::deque<Route> open{{input}}; !open.empty(); open.pop_front()) {
    const Route route = open.front();
    if (++routes_to[route.tensor] > most_routes_to_a_tensor) continue;
    for (const Use* use : uses[route.tensor]) {
      if (use->role != Role::passes && use->role != Role::transforms) {
        demands.push_back({use, route});
        continue;
      }
      for (const std::string& result : use->results) {
        open.push_back({result, route.least_added + use->low, route.most_added + use->high,
                        route.transformed || use->role == Role::transforms});
      }
    }
  }
  return demands;
}

struct Choice {
  std::int64_t low = 0;
  std::int64_t high = 0;
  std::string reason;
  bool decides_cost = false;
  bool is_typical = false;
};

const Demand* first_demand(const std::vector<Demand>& demands, Role role) {
  const auto found = std::ranges::find_if(demands, [&](const Demand& demand) {
    return demand.use->role == role && !demand.route.transformed;
  });
  return found == demands.end() ? nullptr : &*found;
}

std::optional<Choice> choose_indices(const std::vector<Demand>& demands) {
  std::optional<Choice> direct;
  std::optional<Choice> computed;
  for (const auto& [use, route] : demands) {
    if (use->role != Role::index) continue;
    if (route.transformed) {
      computed = {0, 0, "an index of " + use->consumer + " is computed from it", true};
      continue;
    }
    const Choice limit{std::max<std::int64_t>(-route.least_added, 0), use->high - route.most_added,
                       "it indexes " + use->consumer};
    const std::int64_t low = std::max(limit.low, direct ? direct->low : 0);
    if (!direct || limit.high < direct->high) direct = limit;
    direct->low = std::min(low, direct->high);
  }
  return computed ? computed : direct;
}

// A speed or a scale gets 1, since noise in (0, 1) would multiply the size that it sets at random.
std::optional<Choice> choose_factor(const std::vector<Demand>& demands, const TensorSpec& input) {
  constexpr std::int64_t most_factors = 4;
  if (element_count(input.shape) > most_factors && first_demand(demands, Role::divisor) == nullptr)
    return std::nullopt;
  return Choice{1, 1, "a size is computed from it", true};
}

std::optional<Choice> choose_by_name(const TensorSpec& input) {
  const std::string name = lower_case(input.name);
  // PyTorch's padding masks mark what to leave out.
  if (contains(name, "key_padding_mask")) return Choice{0, 0, "it is a padding mask", false, true};
  if (contains(name, "mask") && !contains(name, "masked"))
    return Choice{1, 1, "it is a mask", false, true};
  return std::nullopt;
}

std::optional<Choice> choose_integers(const Graph& graph, const TensorSpec& input,
                                      bool sets_sizes) {
  const bool floating = element_kind(input.dtype) == ElementKind::floating;
  const bool single = element_count(input.shape) == 1;
  if (auto named = choose_by_name(input)) return named;
  if (input.dtype == DType::boolean) return Choice{1, 1, "true"};

  std::vector<Demand> demands = demands_on(graph, input.name);
  // Real-valued data may well end up in a computed index, and must stay real.
  if (floating)
    std::erase_if(demands, [](const Demand& demand) { return demand.route.transformed; });
  const auto fixed_at = [](const Demand& demand, std::int64_t value, std::string_view verb,
                           bool guess) {
    const std::int64_t before = value - demand.route.least_added;
    return Choice{before, before, fmt::format("it {} {}", verb, demand.use->consumer), guess};
  };
  std::optional<Choice> indices = choose_indices(demands);
  if (const Demand* demand = first_demand(demands, Role::length)) {
    // A length may also pick the last step, and must then be an index too.
    Choice full = fixed_at(*demand, demand->use->high, "is the full sequence length of", false);
    full.is_typical = true;
    if (!indices || full.high <= indices->high) return full;
    return Choice{indices->high, indices->high, indices->reason, true};
  }
  if (indices) return indices;
  if (const Demand* demand = first_demand(demands, Role::extent)) {
    return fixed_at(*demand, 1, "is a size or count of", true);
  }
  if (const Demand* demand = first_demand(demands, Role::offset)) {
    return fixed_at(*demand, 0, "is an axis or offset of", true);
  }
  if (floating) return sets_sizes ? choose_factor(demands, input) : std::nullopt;
  if (const Demand* demand = single ? first_demand(demands, Role::compared) : nullptr) {
    return fixed_at(*demand, demand->use->high, "is tested for this by", true);
  }
  if (const Demand* demand = first_demand(demands, Role::divisor)) {
    const std::int64_t one = 1 - demand->route.least_added;
    return Choice{one, sets_sizes ? one : one + 7, "it is the divisor of " + demand->use->consumer};
  }
  // Eight bits are pixels or quantised values. Of wider integers nothing is known.
  if (bits_per_element(input.dtype) == 8 && !single) return Choice{-128, 255};
  return Choice{single ? 1 : 0, 1, "the graph does not show what it holds", true};
}

std::int64_t nearest_held(DType dtype, std::int64_t value) {
  return static_cast<std::int64_t>(
      std::clamp<Number>(value, lowest_value(dtype), highest_value(dtype)));
}

}  // namespace

LegalInput choose_legal_input(const Graph& graph, const TensorSpec& input, std::uint64_t seed,
                              const std::optional<Quantisation>& quantisation, bool sets_sizes) {
  InputPlan plan{.tensor = {input}, .seed = seed, .quantisation = quantisation};
  const auto filled = [&](Fill fill, std::string source) {
    plan.fill = fill;
    plan.source = std::move(source);
    return LegalInput{plan};
  };
  if (input.dtype == DType::string) return filled(Fill::words, "random words");
  if (!is_numeric(input.dtype)) return filled(Fill::patterns, "random small values");
  const std::optional<Choice> choice = quantisation && bits_per_element(input.dtype) <= 16
                                           ? Choice{-0x8000, 0xffff, "it is quantised"}
                                           : choose_integers(graph, input, sets_sizes);
  if (!choice) return filled(Fill::unit, "uniform in (0, 1)");

  plan.low = nearest_held(input.dtype, choice->low);
  plan.high = nearest_held(input.dtype, choice->high);
  std::string source = plan.low == plan.high
                           ? fmt::format("all {}", plan.low)
                           : fmt::format("integers in [{}, {}]", plan.low, plan.high);
  if (!choice->reason.empty()) source += ": " + choice->reason;
  LegalInput legal = filled(Fill::integers, source);
  legal.is_guess = choice->decides_cost;
  legal.is_typical = choice->is_typical;
  return legal;
}

}  // namespace infermeter
