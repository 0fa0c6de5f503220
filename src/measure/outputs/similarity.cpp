#include "measure/outputs/similarity.hpp"

#include <algorithm>
#include <cmath>

#include "measure/outputs/agreement.hpp"
#include "measure/outputs/padding.hpp"
#include "measure/outputs/worst.hpp"

namespace infermeter {
namespace {

// These are sums over some pairs of values, each of a twin's and the baseline's.
struct PairSums {
  std::int64_t count = 0;
  std::int64_t equal = 0;
  Number product = 0;
  Number power = 0;
  Number signal = 0;
  Number noise = 0;
  // The largest value of each, and the negated position of its first occurrence.
  std::pair<double, std::int64_t> top{-HUGE_VAL, 1};
  std::pair<double, std::int64_t> top_of_baseline = top;

  void add(double a, double b) {
    top = std::max(top, {a, -count});
    top_of_baseline = std::max(top_of_baseline, {b, -count});
    ++count;
    equal += a == b ? 1 : 0;
    if ((std::isinf(a) && a == b) || (std::isnan(a) && std::isnan(b))) return;
    product += Number{a} * b;
    power += Number{a} * a;
    signal += Number{b} * b;
    noise += (Number{a} - b) * (Number{a} - b);
  }

  // Labels are equal or not, whatever their numbers. Zeros resemble nothing but their exact copy.
  double cosine(bool are_labels) const {
    if (noise == 0) return 1;
    if (are_labels) return static_cast<double>(equal) / static_cast<double>(count);
    const auto cosine = static_cast<double>(product / std::sqrt(power * signal));
    return std::isfinite(cosine) ? std::clamp(cosine, -1.0, 1.0) : 0;
  }
};

// A compiled module does not name its outputs.
OutputPlan plan_at(const std::vector<OutputPlan>& plans, std::size_t position) {
  return position < plans.size() ? plans[position] : OutputPlan{};
}

}  // namespace

struct SimilarityMeter::Output {
  std::string name;
  PairSums all;
  std::int64_t samples = 0;
  std::int64_t agreeing = 0;
  double sum_of_cosines = 0;
  std::vector<SampleCosine> worst;
  bool is_numeric = false;
  bool are_labels = false;
  bool is_one_vector = true;  // Each sample has one row of scores, as a classifier gives.

  // The cosine of single numbers is only their sign, so those are taken together.
  bool are_single() const { return all.count <= samples; }

  void add(const Tensor& output, const OutputPlan& plan, const Tensor& original,
           const OutputPlan& original_plan, const SampleLayout& layout, const Row& names) {
    name = output.spec.name;
    is_numeric = true;
    are_labels = is_integer(original.spec.dtype) && !original_plan.quantisation;
    std::vector<PairSums> sums(names.empty() ? layout.samples() : names.size());
    std::int64_t element = 0;
    for_each_real_pair(output, plan.quantisation, original, original_plan.quantisation,
                       [&](double a, double b) {
                         const std::optional<std::int64_t> sample = layout.sample_at(element++);
                         if (!sample || *sample >= std::ssize(sums)) return;
                         sums[*sample].add(a, b);
                         all.add(a, b);
                       });
    for (std::size_t i = 0; i < sums.size(); ++i) {
      if (sums[i].count > 0) add_sample(sums[i], names.empty() ? "" : names[i]);
    }
    const auto long_axes =
        std::ranges::count_if(output.spec.shape, [](std::int64_t size) { return size > 1; });
    if (layout.has_padding() || long_axes > (layout.samples() > 1 ? 2 : 1)) is_one_vector = false;
  }

  void add_sample(const PairSums& sums, const std::string& sample) {
    ++samples;
    sum_of_cosines += sums.cosine(are_labels);
    keep_among_worst(worst, {sample, sums.cosine(are_labels)}, &SampleCosine::cosine);
    if (are_labels ? sums.equal == 1 : sums.top.second == sums.top_of_baseline.second) ++agreeing;
  }

  void add_to(Similarity& whole) const {
    const auto count = static_cast<double>(samples);
    const double cosine = are_single() ? all.cosine(are_labels) : sum_of_cosines / count;
    const auto sqnr = static_cast<double>(10 * std::log10(all.signal / all.noise));
    whole.outputs.push_back(
        {name, cosine, std::isfinite(sqnr) ? std::optional(sqnr) : std::nullopt});
    whole.cosine = std::min(whole.cosine, cosine);
    whole.worst_cosine =
        std::min(whole.worst_cosine.value_or(1), are_single() ? cosine : worst[0].cosine);
    if (samples > 0 && is_one_vector && are_single() == are_labels)
      whole.top1_agreement =
          std::min(whole.top1_agreement.value_or(1), static_cast<double>(agreeing) / count);
  }
};

SimilarityMeter::SimilarityMeter(std::vector<OutputPlan> outputs,
                                 std::vector<OutputPlan> of_baseline)
    : plans_(std::move(outputs)), baseline_plans_(std::move(of_baseline)) {}

SimilarityMeter::~SimilarityMeter() = default;

void SimilarityMeter::add(const std::vector<Tensor>& outputs,
                          const std::vector<Tensor>& of_baseline, const Subject& call,
                          const Row& samples) {
  differs_in_size_ |= outputs.size() != of_baseline.size();
  is_blank_ = is_blank_ && all_zero(of_baseline, baseline_plans_);
  outputs_.resize(outputs.size());
  const std::vector<PaddingMask> masks = padding_masks(call.inputs);
  for (std::size_t i = 0; i < outputs.size() && !differs_in_size_; ++i) {
    const OutputPlan plan = plan_at(plans_, i);
    const std::size_t twin = plan.twin_position.value_or(i);
    const TensorSpec& spec = outputs[i].spec;
    const Tensor& original = of_baseline.at(twin);
    differs_in_size_ = !same_extent(spec.shape, original.spec.shape);
    if (differs_in_size_ || !is_numeric(spec.dtype) || !is_numeric(original.spec.dtype)) continue;
    outputs_[i].add(outputs[i], plan, original, plan_at(baseline_plans_, twin),
                    SampleLayout(spec.shape, plan, call.batch, masks), samples);
  }
}

std::optional<Similarity> SimilarityMeter::result() const {
  if (differs_in_size_ || is_blank_) return std::nullopt;
  Similarity whole{.cosine = 1};
  std::map<std::string, double> lowest;
  for (const Output& output : outputs_) {
    if (output.is_numeric) output.add_to(whole);
    for (const auto& [sample, cosine] : output.worst) {
      if (sample.empty() || cosine == 1 || (output.are_single() && !output.are_labels)) continue;
      double& known = lowest.try_emplace(sample, cosine).first->second;
      known = std::min(known, cosine);
    }
  }
  for (const auto& [sample, cosine] : lowest)
    keep_among_worst(whole.worst_samples, {sample, cosine}, &SampleCosine::cosine);
  return whole.outputs.empty() ? std::nullopt : std::optional(whole);
}

std::optional<Similarity> similarity(const OutputsByCall& outputs, const Subject& subject,
                                     const OutputsByCall& of_baseline, const Subject& baseline) {
  SimilarityMeter meter(subject.outputs, baseline.outputs);
  for (std::size_t call = 0; call < std::min(outputs.size(), of_baseline.size()); ++call)
    meter.add(outputs[call], of_baseline[call], subject);
  return meter.result();
}

}  // namespace infermeter
