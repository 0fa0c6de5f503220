#include "predict/sampler.hpp"

#include <algorithm>
#include <cmath>

#include "base/lists.hpp"
#include "base/system/cores.hpp"

namespace infermeter::predict {
namespace {

constexpr std::size_t most_in_a_job = 16;
constexpr std::size_t fewest_for_prices = 8;
// A visit costs two loads and about a dozen calls.
constexpr double visit_s = 0.1;
constexpr double calls_of_a_visit = 12;
constexpr double seconds_per_weight = 4e-8;
// No network may take more of the budget, so that there are many.
constexpr double most_share_of_budget = 0.015;
constexpr int most_draws = 200;

stats::Terms terms_of_bulk(const Sample& sample) {
  const auto batch = static_cast<double>(sample.batch);
  return {1, sample.bulk.macs * batch, sample.bulk.activations * batch, sample.bulk.weights};
}

}  // namespace

// Until some networks have been timed, the device is taken for a small board.
Sampler::Sampler(const Plan& plan, std::size_t made)
    : plan_(plan), random_(plan.seed, made), turn_(made), prices_{0.1, 3e-7, 2e-6, 1e-6} {}

double Sampler::seconds_for(const Sample& sample) const {
  return visit_s + calls_of_a_visit * stats::cost_of(terms_of_bulk(sample), prices_) / 1e3 +
         seconds_per_weight * sample.bulk.weights;
}

// On a device for which every draw is too dear, the cheapest is taken.
Sample Sampler::draw(std::size_t family) {
  const double most_s = std::max(most_share_of_budget * to_seconds(plan_.budget), 2 * visit_s);
  std::optional<Sample> cheapest;
  for (int i = 0; i < most_draws; ++i) {
    const networks::random::Name name{family, random_.below(1'000'000'000)};
    const auto batch =
        static_cast<std::int64_t>(random_.below(10) == 0 ? 2U << random_.below(3) : 1);
    Sample sample{.model = name.text(),
                  .batch = plan_.batch.value_or(batch),
                  .keeps_sizes_open = plan_.keeps_sizes_open.value_or(random_.below(2) == 0),
                  .bulk = networks::random::draw(name).bulk};
    const double seconds = seconds_for(sample);
    if (seconds <= most_s && random_.uniform() < std::pow(2 * visit_s / seconds, 0.6))
      return sample;
    if (!cheapest || seconds < seconds_for(*cheapest)) cheapest = std::move(sample);
  }
  return std::move(cheapest.value());
}

std::vector<Sample> Sampler::next(const std::vector<Sample>& made, const KernelCosts* rough,
                                  Duration length) {
  if (made.size() >= fewest_for_prices)
    prices_ =
        stats::fit_prices(transformed(made, terms_of_bulk), transformed(made, &Sample::median_ms));
  const std::size_t most = made.empty() ? fewest_for_prices : most_in_a_job;
  std::vector<std::vector<Sample>> choices;
  for (double seconds = 0;
       choices.size() < most && (choices.empty() || seconds * slowness_ < to_seconds(length));) {
    const std::size_t family = turn_++ % networks::random::families;
    std::vector<Sample>& candidates = choices.emplace_back(1, draw(family));
    // Some are left to chance, so that the kinds that are known well do not go stale.
    if (rough != nullptr && random_.below(2) == 0) candidates.push_back(draw(family));
    seconds += seconds_for(candidates[0]);
  }
  for_each_index(choices.size(), true, [&](std::size_t i) {
    for (Sample& candidate : choices[i]) candidate.describe();
  });
  std::vector<Sample> chosen;
  planned_s_ = 0;
  for (std::vector<Sample>& candidates : choices) {
    const auto error = [&](const Sample& sample) {
      return rough != nullptr ? rough->error_by_kind(sample.network) : 0;
    };
    planned_s_ += seconds_for(
        chosen.emplace_back(std::move(*std::ranges::max_element(candidates, {}, error))));
  }
  return chosen;
}

void Sampler::note_time(Duration taken) { slowness_ = to_seconds(taken) / planned_s_; }

}  // namespace infermeter::predict
