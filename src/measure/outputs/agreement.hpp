#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "record/record.hpp"

// Whether two sets of outputs agree. Outputs are paired by position.
namespace infermeter {

// Visits the real values of two numeric tensors of one size, in step.
void for_each_real_pair(const Tensor& a, const std::optional<Quantisation>& of_a, const Tensor& b,
                        const std::optional<Quantisation>& of_b,
                        const std::function<void(double, double)>& visit);
// Runtimes add and drop dimensions of size one, so those do not count.
bool same_extent(Shape a, Shape b);
bool all_zero(const std::vector<Tensor>& outputs, const std::vector<OutputPlan>& plans);

struct Tolerance {
  double relative = 0;  // Of max|a-b| / max|b|. For labels, the share that may differ.
  double steps = 0;     // A quantised output may be this far off in any case.
};

// `chosen` is --output-tolerance.
Tolerance tolerance_for(const std::string& precision, std::optional<double> chosen = {});

OutputCheck check_against(const std::vector<Tensor>& outputs, const std::vector<Tensor>& reference,
                          const std::vector<OutputPlan>& plans, Tolerance tolerance);
// Without a reference, only an output that is not finite can be found wrong.
OutputCheck check_alone(const std::vector<Tensor>& outputs, const std::string& why_alone);

// A model's outputs for each of several inputs.
using OutputsByCall = std::vector<std::vector<Tensor>>;

// How closely a twin's real values follow its baseline's, sample by sample and without padding.
// Nothing if the outputs differ in number or size, none is numeric, or the baseline's are all zero.
std::optional<Similarity> similarity(const OutputsByCall& outputs, const Subject& subject,
                                     const OutputsByCall& of_baseline, const Subject& baseline);

}  // namespace infermeter
