#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/lists.hpp"
#include "predict/boosting.hpp"
#include "predict/kernel_times.hpp"
#include "predict/sampler.hpp"
#include "predict/training.hpp"
#include "support.hpp"

namespace infermeter::predict {
namespace {

TEST(Forest, AddsTheLeavesThatItsSplitsLeadTo) {
  const Forest forest({1, 5, 2, 0, 0, 10'000, 0, 20'000, 0, 30'000, 0, -5000});
  EXPECT_DOUBLE_EQ(forest.sum_for(Features{4, -1}), 0.5);
  EXPECT_DOUBLE_EQ(forest.sum_for(Features{4, 0}), 1.5);
  EXPECT_DOUBLE_EQ(forest.sum_for(Features{5, -1}), 2.5);
}

TEST(Forest, RefusesAnyCodeThatItCouldNotWalk) {
  Random chance(1);
  int accepted = 0;
  for (int trial = 0; trial < 2000; ++trial) {
    std::vector<std::int32_t> code(chance.below(16));
    for (std::int32_t& number : code)
      number = chance.below(2) == 0 ? 0 : static_cast<int>(chance.below(6)) - 1;
    try {
      const Forest forest(code);
      EXPECT_EQ(forest.code(), code);
      EXPECT_LT(std::fabs(forest.sum_for(Features(forest.features_needed(), 1))), 1);
      ++accepted;
    } catch (const BadInput&) {
      // Most codes are cut short.
    }
  }
  EXPECT_THAT(accepted, testing::AllOf(testing::Gt(200), testing::Lt(1500)));
}

TEST(Boosting, GivesForestsThatComputeWhatXgboostLearned) {
  std::vector<Features> rows;
  for (std::int16_t i = 0; i < 400; ++i)
    rows.push_back({static_cast<std::int16_t>(i % 20 - 10), static_cast<std::int16_t>(i / 20)});
  const auto truth = [](const Features& row) {
    return (row[0] < -3 ? 4.0 : 1.0) * (row[1] >= 12 ? 0.5 : 1.0);
  };
  const Forest forest = boost(transformed(rows,
                                          [&](const Features& row) {
                                            return Example{&row, truth(row)};
                                          }),
                              {.rate = 0.3});
  for (const Features& row : rows) EXPECT_NEAR(std::exp(forest.sum_for(row)) / truth(row), 1, 0.03);
}

TEST(Prices, AreFoundAcrossManyOrdersOfMagnitude) {
  Random chance(2);
  std::vector<stats::Terms> terms(200);
  for (stats::Terms& each : terms)
    each = {1, std::pow(1e9, chance.uniform()), std::pow(1e6, chance.uniform()), 0};
  const stats::Terms truth{0.002, 3e-8, 1e-6, 0};
  const auto costs =
      transformed(terms, [&](const stats::Terms& each) { return stats::cost_of(each, truth); });
  const stats::Terms found = stats::fit_prices(terms, costs);
  for (std::size_t i = 0; i < truth.size(); ++i) EXPECT_NEAR(found[i], truth[i], truth[i] / 100);
}

TEST(Prices, AConformalQuantileHoldsItsShareOfFurtherScores) {
  Random chance(3);
  int inside = 0;
  for (int trial = 0; trial < 4000; ++trial) {
    std::vector<double> scores(19);
    for (double& score : scores) score = chance.uniform();
    inside += chance.uniform() <= stats::conformal_quantile(scores, 0.9) ? 1 : 0;
  }
  EXPECT_NEAR(inside / 4000.0, 0.9, 0.015);
}

// This device fuses batch norms and ReLUs, and is thrice as slow at depthwise convolutions. Its
// profiler adds 3 µs to each kernel, and its speed changes from one visit to the next.
Sample on_known_device(Sample sample, double slowness = 1) {
  double ms = 0.002;
  for (const Node& node : sample.network.nodes) {
    const bool is_fused = node.producer && has({"BatchNormalization", "Relu"}, node.op);
    sample.roles.push_back(is_fused ? Sample::joins_earlier : Sample::leads);
    if (is_fused) continue;
    const double own_ms = (node.kind.name == "Conv, depthwise" ? 3 : 1) *
                          (0.001 + 2e-8 * node.terms[work] + 1e-7 * node.terms[activation_bytes]);
    ms += own_ms;
    sample.kernel_ms.push_back(own_ms * slowness + 0.003);
    sample.events.push_back(1);
  }
  sample.speed_ratio = ms / 7;
  sample.unit_ms = 7 * slowness;
  sample.fastest_ms = sample.median_ms = ms * slowness;
  return sample;
}

// One visit in `period` has the slowness `rare`, and the others have 1.
Predictor of_known_device(std::size_t period, double rare, Effort effort) {
  Sampler sampler({.budget = std::chrono::seconds(1)}, 0);
  std::vector<Sample> samples;
  while (samples.size() < 40) {
    for (Sample& sample : sampler.next(samples, nullptr, std::chrono::hours(1)))
      samples.push_back(
          on_known_device(std::move(sample), samples.size() % period == 1 ? rare : 1));
  }
  return train(samples, effort);
}

TEST(Training, AnIntervalReachesASpeedThatTheMachineSeldomHad) {
  const Predictor predictor = of_known_device(20, 0.5, Effort::rough);
  EXPECT_NEAR(predictor.calibration.calm_share, 0.5, 0.02);
  const Prediction prediction =
      Estimate{.ms = 10, .spread = 0.1}.with_interval(predictor.calibration);
  EXPECT_THAT(prediction.low_ms, testing::AllOf(testing::Gt(4), testing::Lt(5)));
  EXPECT_LT(prediction.high_ms, 13);
}

TEST(Training, LearnsTheFusionsAndCostsOfAKnownDevice) {
  const Predictor predictor = of_known_device(4, 1.3, Effort::full);
  EXPECT_LT(predictor.held_out.median_error, 0.03);
  EXPECT_GT(predictor.held_out.mean_error_of_macs, 2 * predictor.held_out.median_error);

  const Point point{.model = "mobilenet"};
  const Network network = network_of(open_model(point.model), point, false);
  const Prediction prediction = KernelEstimator(predictor.kernels.value())
                                    .estimate(network)
                                    .with_interval(predictor.calibration);
  EXPECT_NEAR(prediction.ms / on_known_device({.network = network}).median_ms, 1, 0.05);
  EXPECT_THAT(prediction.layers.at(0).nodes,
              testing::ElementsAre("stem/conv1", "stem/batchnormalization1", "stem/relu1"));
  // A quarter of the visits were 30% slower, which a user's measurement may be too.
  EXPECT_GT(prediction.high_ms / prediction.ms, 1.2);
}

TEST(Sampler, PrefersTheNetworksWhoseKernelsAreKnownLeast) {
  const auto recurrent_networks = [](double error_of_recurrence) {
    KernelCosts rough{.call_ms = 1e-3};
    rough.prices_of_groups.fill({1, 0, 0, 0});
    // Every other kind is unknown, which counts as an error of 1.
    for (const char* name : {"LSTM", "GRU"})
      rough.kinds[name] = {.prices = {1e3, 0, 0, 0}, .error = error_of_recurrence};
    int count = 0;
    // Each sampler starts at the last family, which is that of audio models.
    for (std::uint64_t seed = 0; seed < 30; ++seed) {
      const Sample sample =
          Sampler({.budget = std::chrono::seconds(1), .seed = seed}, networks::random::families - 1)
              .next({}, &rough, {})
              .at(0);
      count += static_cast<int>(std::ranges::count_if(sample.network.nodes, [](const Node& node) {
        return has({"LSTM", "GRU"}, node.op);
      }));
    }
    return count;
  };
  EXPECT_GT(recurrent_networks(2), recurrent_networks(0) + 3);
}

TEST(NodeFeatures, HaveTheLengthThatAPredictorIsCheckedAgainst) {
  for (const Node& node : network_of(open_model("nb201:1"), {.model = "nb201:1"}, false).nodes)
    EXPECT_EQ(node.features.size(), features_of_a_node);
}

}  // namespace
}  // namespace infermeter::predict
