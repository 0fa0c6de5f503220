#include <algorithm>
#include <cmath>

#include "base/lists.hpp"
#include "measure/outputs/agreement.hpp"
#include "measure/outputs/padding.hpp"
#include "stats/descriptive.hpp"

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

struct OutputSums {
  PairSums all;
  std::vector<PairSums> samples;
  bool are_labels = false;
  bool is_one_vector = true;  // Each sample has one row of scores, as a classifier gives.

  // The cosine of single numbers is only their sign, so those are taken together.
  std::vector<double> cosines() const {
    if (all.count <= std::ssize(samples)) return {all.cosine(are_labels)};
    return transformed(samples, [&](const PairSums& sample) { return sample.cosine(are_labels); });
  }

  std::optional<double> top1_agreement() const {
    const bool are_single = all.count <= std::ssize(samples);
    if (samples.empty() || !is_one_vector || are_single != are_labels) return std::nullopt;
    const auto agreeing = std::ranges::count_if(samples, [&](const PairSums& sample) {
      return are_labels ? sample.equal == 1 : sample.top.second == sample.top_of_baseline.second;
    });
    return static_cast<double>(agreeing) / static_cast<double>(samples.size());
  }
};

void add_call(OutputSums& sums, const Tensor& output, const OutputPlan& plan,
              const Tensor& original, const OutputPlan& original_plan, const SampleLayout& layout) {
  std::vector<PairSums> samples(layout.samples());
  std::int64_t element = 0;
  for_each_real_pair(output, plan.quantisation, original, original_plan.quantisation,
                     [&](double a, double b) {
                       const std::optional<std::int64_t> sample = layout.sample_at(element++);
                       if (!sample) return;
                       samples[*sample].add(a, b);
                       sums.all.add(a, b);
                     });
  std::ranges::copy_if(samples, std::back_inserter(sums.samples),
                       [](const PairSums& sample) { return sample.count > 0; });
  sums.are_labels = is_integer(original.spec.dtype) && !original_plan.quantisation;
  const auto long_axes =
      std::ranges::count_if(output.spec.shape, [](std::int64_t size) { return size > 1; });
  if (layout.has_padding() || long_axes > (layout.samples() > 1 ? 2 : 1))
    sums.is_one_vector = false;
}

void add_output(Similarity& whole, const std::string& name, const OutputSums& sums) {
  const std::vector<double> cosines = sums.cosines();
  const auto sqnr = static_cast<double>(10 * std::log10(sums.all.signal / sums.all.noise));
  whole.outputs.push_back(
      {name, stats::mean(cosines), std::isfinite(sqnr) ? std::optional(sqnr) : std::nullopt});
  whole.cosine = std::min(whole.cosine, whole.outputs.back().cosine);
  whole.worst_cosine = std::min(whole.worst_cosine.value_or(1), std::ranges::min(cosines));
  if (const std::optional<double> share = sums.top1_agreement())
    whole.top1_agreement = std::min(whole.top1_agreement.value_or(1), *share);
}

// A compiled module does not name its outputs.
OutputPlan plan_at(const Subject& subject, std::size_t position) {
  return position < subject.outputs.size() ? subject.outputs[position] : OutputPlan{};
}

}  // namespace

std::optional<Similarity> similarity(const OutputsByCall& outputs, const Subject& subject,
                                     const OutputsByCall& of_baseline, const Subject& baseline) {
  const auto is_blank = [&](const auto& call) { return all_zero(call, baseline.outputs); };
  if (outputs.at(0).size() != of_baseline.at(0).size() ||
      std::ranges::all_of(of_baseline, is_blank))
    return std::nullopt;
  const std::vector<PaddingMask> masks = padding_masks(subject.inputs);
  Similarity whole{.cosine = 1};
  for (std::size_t i = 0; i < outputs[0].size(); ++i) {
    const OutputPlan plan = plan_at(subject, i);
    const std::size_t twin = plan.twin_position.value_or(i);
    std::optional<OutputSums> sums;
    for (std::size_t call = 0; call < std::min(outputs.size(), of_baseline.size()); ++call) {
      const Tensor& output = outputs[call].at(i);
      const Tensor& original = of_baseline[call].at(twin);
      if (!same_extent(output.spec.shape, original.spec.shape)) return std::nullopt;
      if (!is_numeric(output.spec.dtype) || !is_numeric(original.spec.dtype)) continue;
      add_call(sums ? *sums : sums.emplace(), output, plan, original, plan_at(baseline, twin),
               SampleLayout(output.spec.shape, plan, subject.batch, masks));
    }
    if (sums) add_output(whole, outputs[0][i].spec.name, *sums);
  }
  return whole.outputs.empty() ? std::nullopt : std::optional(whole);
}

}  // namespace infermeter
