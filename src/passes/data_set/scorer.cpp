#include <algorithm>

#include "base/units.hpp"
#include "measure/outputs/worst.hpp"
#include "passes/data_set/data_set.hpp"
#include "stats/tail.hpp"

namespace infermeter::data_set_pass {

Scorer::Scorer(const Subject& subject)
    : position_(subject.data.value().scored_output),
      quantisation_(subject.outputs.at(position_).quantisation),
      accuracy_{.output = subject.outputs[position_].name,
                .labels_digest = subject.data.value().labels_digest.value()} {}

void Scorer::add(const std::vector<Tensor>& outputs, const StoredCall& call) {
  const Tensor& output = outputs.at(position_);
  const Shape& shape = output.spec.shape;
  const std::int64_t classes = element_count(shape) / std::max<std::int64_t>(call.batch, 1);
  const bool is_class = classes == 1 && is_integer(output.spec.dtype) && !quantisation_;
  const bool are_scores = classes > 1 && std::ranges::count(shape, classes) > 0;
  if (!is_numeric(output.spec.dtype) || (!is_class && !are_scores) ||
      std::ssize(call.labels) > call.batch)
    throw Failure("output '{}' is {}, and not a class or a row of scores for each sample",
                  accuracy_.output, format_shape(shape));
  const std::vector<Number> values = numbers_of(real_values(output, quantisation_));
  for (std::int64_t i = 0; i < std::ssize(call.labels); ++i) {
    Mistake guess{call.samples.at(i), call.labels[i]};
    const auto scores = values.begin() + i * classes;
    if (is_class) {
      guess.predicted = static_cast<std::int64_t>(*scores);
    } else if (guess.label < 0 || guess.label >= classes) {
      throw Failure("its label is {}, and the model's classes are 0 to {}", guess.label,
                    classes - 1);
    } else if (std::any_of(scores, scores + classes,
                           [](Number score) { return std::isnan(score); })) {
      guess.predicted = -1;
    } else {
      guess.predicted = std::max_element(scores, scores + classes) - scores;
      const auto margin = static_cast<double>(scores[guess.predicted] - scores[guess.label]);
      guess.margin = std::isfinite(margin) ? margin : 0;
    }
    ++accuracy_.samples;
    one_above_ += guess.predicted == guess.label + 1 ? 1 : 0;
    one_below_ += guess.predicted == guess.label - 1 ? 1 : 0;
    if (guess.predicted == guess.label)
      ++right_;
    else
      keep_among_worst(accuracy_.worst_samples, guess,
                       [](const Mistake& each) { return -each.margin; });
  }
}

Accuracy Scorer::result(std::vector<Warning>& warnings) const {
  Accuracy accuracy = accuracy_;
  const stats::Interval share = stats::share_interval({{accuracy.samples, right_}});
  accuracy.top1 = share.estimate;
  accuracy.ci_low = share.low;
  accuracy.ci_high = share.high;
  // Many ImageNet models have a class for the background before the others.
  if (const std::int64_t shifted = std::max(one_above_, one_below_);
      shifted > 10 && shifted > 4 * right_ && 3 * shifted > accuracy.samples) {
    warn(warnings, "shifted_labels",
         "For {} of the samples the model's class is the label {} 1. Check that both count from "
         "the same class.",
         format_percent(static_cast<double>(shifted) / static_cast<double>(accuracy.samples)),
         one_above_ > one_below_ ? "plus" : "minus");
  }
  return accuracy;
}

}  // namespace infermeter::data_set_pass
