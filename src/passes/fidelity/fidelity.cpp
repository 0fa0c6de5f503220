#include <algorithm>
#include <cmath>

#include "base/tensors/elements.hpp"
#include "measure/outputs/similarity.hpp"
#include "passes/spec.hpp"
#include "stats/descriptive.hpp"

// The pass that compares two forms of a language model. The baseline generates, and its twin is fed
// the same tokens, so that one early difference does not spoil the rest.
namespace infermeter::fidelity_pass {
namespace {

constexpr const char* name = "fidelity";
constexpr std::int64_t most_scores = 20'000'000;

std::vector<double> log_probabilities(const Tensor& logits, std::int64_t row) {
  std::vector<double> values(logits.spec.shape.back());
  for (std::int64_t i = 0; i < std::ssize(values); ++i) {
    values[i] = static_cast<double>(
        element_at(logits.spec.dtype, logits.bytes.view(), row * std::ssize(values) + i));
  }
  const double top = std::ranges::max(values);
  double sum = 0;
  for (const double value : values) sum += std::exp(value - top);
  const double log_sum = top + std::log(sum);
  for (double& value : values) value -= log_sum;
  return values;
}

double divergence(const std::vector<double>& baseline, const std::vector<double>& twin) {
  double nats = 0;
  for (std::size_t i = 0; i < baseline.size(); ++i) {
    if (baseline[i] != twin.at(i) && !std::isinf(baseline[i]))
      nats += std::exp(baseline[i]) * (baseline[i] - twin[i]);
  }
  return nats < 0 ? 0 : nats;
}

std::optional<Similarity> compare(const Scores& twin, const Scores& baseline,
                                  const Subject& subject) {
  SimilarityMeter meter(subject.outputs, subject.outputs);
  std::vector<double> nats;
  for (std::size_t position = 0; position < twin.logits.size(); ++position) {
    const Tensor& own = twin.logits[position];
    const Tensor& theirs = baseline.logits.at(position);
    meter.add({own}, {theirs}, Subject{.batch = subject.batch});
    for (std::int64_t row = 0; row < subject.batch; ++row)
      nats.push_back(divergence(log_probabilities(theirs, row), log_probabilities(own, row)));
  }
  std::optional<Similarity> found = meter.result();
  if (found && std::isfinite(stats::mean(nats))) found->kl_divergence = stats::mean(nats);
  return found;
}

bool has_given_prompt(const Subject& subject) { return subject.inputs.at(0).fill == Fill::given; }

// After random tokens a model soon repeats one, on which any two forms agree. So the baseline draws
// a text of its own, from one token on, for as many positions.
Subject for_scoring(Subject subject) {
  if (has_given_prompt(subject)) return subject;
  GenerationPlan& plan = subject.generation.value();
  plan.generated_tokens = plan.positions();
  plan.prompt_tokens = subject.inputs[0].tensor.spec.shape.at(1) = 1;
  return subject;
}

class Fidelity final : public Pass {
 public:
  using Pass::Pass;

  void run(Measurements all) override {
    std::map<std::size_t, Scores> of_baselines;
    for (Measurement& one : all) {
      const Subject& subject = one.subject;
      if (!subject.generation || !subject.is_twin || all[subject.baseline].visit.error) continue;
      one.attempt(name, [&] {
        const std::int64_t positions =
            std::max<std::int64_t>(most_scores / subject.generation->vocabulary / subject.batch, 1);
        ScoreRequest own_tokens{positions};
        if (!has_given_prompt(subject)) own_tokens.seed = subject.point.seed;
        if (!of_baselines.contains(subject.baseline))
          of_baselines[subject.baseline] = score(all[subject.baseline], own_tokens);
        const Scores& baseline = of_baselines[subject.baseline];
        one.observe(name, compare(score(one, {std::ssize(baseline.tokens), baseline.tokens}),
                                  baseline, subject));
      });
    }
  }

 private:
  Scores score(const Measurement& one, const ScoreRequest& request) const {
    const auto worker = open_worker(testbed_.launcher, one.subject.point, method_).process;
    Loading(for_scoring(one.subject), method_, one.setup.threads).load(*worker);
    return worker->score(request);
  }
};

void summarise(const Json& observations, Record& record) {
  observations.back().get_to(record.similarity);
  if (!record.similarity) return;
  record.missing.erase("similarity");
  if (!record.similarity->kl_divergence)
    record.missing["similarity.kl_divergence"] = "the scores have NaN or infinity";
}

}  // namespace

PassSpec spec() {
  return {.name = name,
          .applies_to = [](const Point& point) { return point.generates(); },
          .runs_once = true,
          .checks_outputs = true,
          .start = start_pass<Fidelity>,
          .summarise = summarise};
}

}  // namespace infermeter::fidelity_pass
