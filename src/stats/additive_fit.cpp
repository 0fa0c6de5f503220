#include "stats/additive_fit.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace infermeter::stats {
namespace {

constexpr int updates_of_prices = 200;

// Each term starts with an equal part of the costs.
Terms even_prices(std::span<const Terms> terms, std::span<const double> costs) {
  Terms prices(terms.front().size());
  for (std::size_t term = 0; term < prices.size(); ++term) {
    double per_cost = 0;
    for (std::size_t i = 0; i < costs.size(); ++i) per_cost += terms[i][term] / costs[i];
    if (per_cost > 0)
      prices[term] =
          static_cast<double>(costs.size()) / per_cost / static_cast<double>(prices.size());
  }
  return prices;
}

}  // namespace

double cost_of(const Terms& terms, const Terms& prices) {
  return std::inner_product(terms.begin(), terms.end(), prices.begin(), 0.0);
}

// The updates are multiplicative, which keeps a price from turning negative.
Terms fit_prices(std::span<const Terms> terms, std::span<const double> costs, Terms start) {
  if (costs.empty()) return start;
  Terms prices = start.empty() ? even_prices(terms, costs) : std::move(start);
  for (int update = 0; update < updates_of_prices; ++update) {
    Terms wanted(prices.size());
    Terms given(prices.size());
    for (std::size_t i = 0; i < costs.size(); ++i) {
      const double fitted = cost_of(terms[i], prices);
      for (std::size_t term = 0; term < prices.size() && fitted > 0; ++term) {
        given[term] += terms[i][term] / fitted;
        wanted[term] += terms[i][term] / fitted * costs[i] / fitted;
      }
    }
    for (std::size_t term = 0; term < prices.size(); ++term) {
      if (given[term] > 0) prices[term] *= wanted[term] / given[term];
    }
  }
  return prices;
}

double conformal_quantile(std::vector<double> scores, double probability) {
  std::ranges::sort(scores);
  const auto rank =
      static_cast<std::size_t>(std::ceil(static_cast<double>(scores.size() + 1) * probability));
  return scores.at(std::min(rank, scores.size()) - 1);
}

}  // namespace infermeter::stats
