#pragma once

#include <optional>
#include <string>
#include <vector>

#include "record/record.hpp"

// Whether two sets of outputs agree, and how closely. Outputs are paired by position.
namespace infermeter {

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

// Of real values. Nothing if the outputs differ in number or size, or none is numeric.
std::optional<Similarity> similarity(const std::vector<Tensor>& outputs,
                                     const std::vector<OutputPlan>& plans,
                                     const std::vector<Tensor>& first,
                                     const std::vector<OutputPlan>& first_plans);

}  // namespace infermeter
