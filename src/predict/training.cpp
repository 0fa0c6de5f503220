#include "predict/training.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/lists.hpp"
#include "base/system/cores.hpp"
#include "predict/boosting.hpp"
#include "predict/kernel_times.hpp"
#include "stats/descriptive.hpp"

namespace infermeter::predict {
namespace {

constexpr std::size_t folds_of_samples = 3;
constexpr std::size_t most_examples_of_fusion = 30'000;
constexpr std::size_t most_examples_of_prices = 2000;
// A kind with fewer kernels of its own keeps the prices of its group.
constexpr std::size_t fewest_for_own_prices = 6;
// A kernel that is further from its price was disturbed, or tied to the wrong node.
constexpr double furthest_from_price = 30;

struct TimedNode {
  const Node* node = nullptr;
  double ms = 0;
  double network_ms = 0;
};

// A user's model is of none of our families, so whole families are held out. Transformers and audio
// models alone have some kinds of kernel, and are held out one by one.
std::size_t fold_of(const std::vector<Sample>& samples, std::size_t i) {
  const std::size_t family = samples[i].family;
  return (family < networks::random::families_for_images ? family : i) % folds_of_samples;
}

template <typename T>
std::vector<T> thinned(std::vector<T> all, std::size_t most) {
  if (all.size() <= most) return all;
  std::vector<T> kept;
  for (std::size_t i = 0; i < most; ++i) kept.push_back(all[i * all.size() / most]);
  return kept;
}

std::vector<TimedNode> kernels_of(const Sample& sample, const KernelTimes& times, std::size_t i) {
  std::vector<TimedNode> kernels;
  for (std::size_t node = 0; node < sample.roles.size(); ++node) {
    if (sample.roles[node] == Sample::leads)
      kernels.push_back(
          {&sample.network.nodes[node], times.kernel_ms[i][kernels.size()], times.latency_ms[i]});
  }
  return kernels;
}

stats::Terms prices_for(const std::vector<TimedNode>& all, stats::Terms start) {
  const std::vector<TimedNode> kernels = thinned(all, most_examples_of_prices);
  return stats::fit_prices(
      transformed(kernels, [](const TimedNode& each) { return each.node->terms; }),
      transformed(kernels, &TimedNode::ms), std::move(start));
}

// Fits the costs to some of the samples.
class Fit {
 public:
  Fit(const std::vector<Sample>& samples, const KernelTimes& times,
      std::optional<std::size_t> held_out) {
    costs_.call_ms = times.call_ms;
    costs_.smallest_batch = HUGE_VAL;
    for (std::size_t i = 0; i < samples.size(); ++i) {
      if (fold_of(samples, i) == held_out) continue;
      samples_.push_back(&samples[i]);
      for (const TimedNode& kernel : kernels_of(samples[i], times, i))
        kernels_.at(static_cast<std::size_t>(kernel.node->kind.group)).push_back(kernel);
      note_sizes(samples[i].network);
    }
  }

  KernelCosts finish(Effort effort, bool with_layers) && {
    const Boosting of_fusion{Boosting::Target::probability, effort == Effort::full ? 40 : 12, 7,
                             0.5, 0.5};
    fit_prices();
    costs_.leads = boost(examples_of(Sample::leads), of_fusion);
    if (with_layers) costs_.joins_later = boost(examples_of(Sample::joins_later), of_fusion);
    for (std::size_t group = 0; group < Kind::groups; ++group) {
      const int trees = std::clamp(static_cast<int>(kernels_.at(group).size() / 25), 20,
                                   effort == Effort::full ? 250 : 20);
      costs_.factors.at(group) =
          boost(transformed(kernels_.at(group),
                            [&](const TimedNode& kernel) { return example_of(kernel); }),
                {Boosting::Target::factor, trees, 7, std::clamp(20.0 / trees, 0.08, 0.3)});
    }
    return std::move(costs_);
  }

 private:
  void note_sizes(const Network& network) {
    costs_.smallest_batch = std::min(costs_.smallest_batch, static_cast<double>(network.batch));
    costs_.largest_batch = std::max(costs_.largest_batch, static_cast<double>(network.batch));
    for (const Node& node : network.nodes) {
      KindCosts& kind = costs_.kinds[node.kind.name];
      kind.largest_window = std::max(kind.largest_window, node.window);
      stats::Terms& largest = kind.largest;
      largest.resize(terms_of_a_node);
      std::ranges::transform(largest, node.terms, largest.begin(), std::ranges::max);
    }
  }

  // Each kind starts from its group's prices, and each group from those of all kernels.
  void fit_prices() {
    std::vector<TimedNode> all;
    for (const auto& group : kernels_) all.insert(all.end(), group.begin(), group.end());
    const stats::Terms of_all = prices_for(all, {});
    for (std::size_t group = 0; group < Kind::groups; ++group) {
      const std::vector<TimedNode>& own = kernels_.at(group);
      costs_.prices_of_groups.at(group) = prices_for(own, own.empty() ? of_all : stats::Terms{});
    }
    std::map<std::string, std::vector<TimedNode>> by_kind;
    for (const TimedNode& kernel : all) by_kind[kernel.node->kind.name].push_back(kernel);
    for (auto& [name, kind] : costs_.kinds) {
      const std::vector<TimedNode>& own = by_kind[name];
      const Kind::Group group = own.empty() ? Kind::Group::other : own[0].node->kind.group;
      kind.prices = own.size() < fewest_for_own_prices
                        ? costs_.prices_of_groups.at(static_cast<std::size_t>(group))
                        : prices_for(own, {});
    }
  }

  // The second question, whether a node joins a later one, is only for those that do not lead.
  std::vector<Example> examples_of(Sample::Role role) const {
    std::vector<Example> examples;
    for (const Sample* sample : samples_) {
      for (std::size_t i = 0; i < sample->roles.size(); ++i) {
        if (role == Sample::leads || sample->roles[i] != Sample::leads)
          examples.push_back(
              {&sample->network.nodes[i].features, sample->roles[i] == role ? 1.0 : 0.0});
      }
    }
    return thinned(std::move(examples), most_examples_of_fusion);
  }

  // A kernel counts more where it is more of its network. Its own time would bias that weight.
  Example example_of(const TimedNode& kernel) const {
    const double price = costs_.price_of(*kernel.node);
    return {&kernel.node->features,
            std::clamp(kernel.ms / price, 1 / furthest_from_price, furthest_from_price),
            std::sqrt(std::min(price / kernel.network_ms, 0.2))};
  }

  std::vector<const Sample*> samples_;
  std::array<std::vector<TimedNode>, Kind::groups> kernels_;
  KernelCosts costs_;
};

// A kind's error is weighed by its kernels' shares of their networks. One that was seldom held out
// stays near a large error, so that it is sampled more.
void set_errors(KernelCosts& costs, const std::vector<Sample>& samples, const KernelTimes& times,
                const std::vector<KernelCosts>& by_fold) {
  constexpr double prior_share = 0.2;
  constexpr double prior_error = 0.5;
  const auto estimators =
      transformed(by_fold, [](const KernelCosts& each) { return KernelEstimator(each); });
  std::map<std::string, std::pair<double, double>> sums;
  for (std::size_t i = 0; i < samples.size(); ++i) {
    const std::size_t fold = fold_of(samples, i);
    for (const auto& [node, ms, network_ms] : kernels_of(samples[i], times, i)) {
      const double predicted =
          by_fold[fold].price_of(*node) * estimators[fold].outlook_for(*node).factor;
      auto& [errors, shares] = sums[node->kind.name];
      errors += ms / network_ms * std::fabs(std::log(predicted / ms));
      shares += ms / network_ms;
    }
  }
  for (auto& [name, kind] : costs.kinds)
    kind.error = (sums[name].first + prior_share * prior_error) / (sums[name].second + prior_share);
  costs.usual_error = stats::mean(transformed(
      samples, [&](const Sample& sample) { return costs.error_by_kind(sample.network); }));
}

}  // namespace

Predictor train(const std::vector<Sample>& samples, Effort effort) {
  const KernelTimes times = clean_times(samples);
  std::vector<KernelCosts> fits(folds_of_samples + 1);
  for_each_index(fits.size(), true, [&](std::size_t fold) {
    const bool is_whole = fold == folds_of_samples;
    fits[fold] = Fit(samples, times, is_whole ? std::nullopt : std::optional(fold))
                     .finish(effort, is_whole && effort == Effort::full);
  });
  KernelCosts costs = std::move(fits.back());
  fits.pop_back();
  set_errors(costs, samples, times, fits);

  std::vector<Trial> trials(samples.size());
  const auto estimators =
      transformed(fits, [](const KernelCosts& each) { return KernelEstimator(each); });
  for_each_index(samples.size(), true, [&](std::size_t i) {
    const Network& network = samples[i].network;
    trials[i] = {estimators[fold_of(samples, i)].estimate(network).ms,
                 costs.usual_error + costs.error_by_kind(network), times.latency_ms[i],
                 samples[i].median_ms, network.macs};
  });
  return {.held_out = judge(trials),
          .calibration = {calibrated_width(trials, &Trial::measured_ms), times.calm_share,
                          calibrated_width(trials, &Trial::usual_ms)},
          .kernels = std::move(costs)};
}

}  // namespace infermeter::predict
