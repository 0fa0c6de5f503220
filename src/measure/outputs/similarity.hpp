#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "base/text.hpp"
#include "record/record.hpp"

namespace infermeter {

// Tells how closely a twin's real values follow its baseline's, sample by sample and without
// padding. Its memory does not grow with the calls.
class SimilarityMeter {
 public:
  SimilarityMeter(std::vector<OutputPlan> outputs, std::vector<OutputPlan> of_baseline);
  SimilarityMeter(const SimilarityMeter&) = delete;
  SimilarityMeter& operator=(const SimilarityMeter&) = delete;
  ~SimilarityMeter();

  // `call` has the inputs and the batch. If its samples have names, only those count.
  void add(const std::vector<Tensor>& outputs, const std::vector<Tensor>& of_baseline,
           const Subject& call, const Row& samples = {});
  // Returns nothing if the outputs differ in number or size, none is numeric, or the baseline's
  // are all zero.
  std::optional<Similarity> result() const;

 private:
  struct Output;

  std::vector<OutputPlan> plans_;
  std::vector<OutputPlan> baseline_plans_;
  std::vector<Output> outputs_;
  bool is_blank_ = true;
  bool differs_in_size_ = false;
};

// A model's outputs for each of several inputs.
using OutputsByCall = std::vector<std::vector<Tensor>>;

std::optional<Similarity> similarity(const OutputsByCall& outputs, const Subject& subject,
                                     const OutputsByCall& of_baseline, const Subject& baseline);

}  // namespace infermeter
