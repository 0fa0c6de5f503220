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

// Checks the outputs of many calls as if they were one large batch.
class OutputChecker {
 public:
  explicit OutputChecker(std::vector<OutputPlan> plans) : plans_(std::move(plans)) {}

  // `call` names the samples, if there are any to name.
  void add(const std::vector<Tensor>& outputs, const std::vector<Tensor>& reference,
           const std::string& call = "");
  OutputCheck result(Tolerance tolerance) const;

  struct Differences {
    std::string output;
    bool is_tensor = true;
    bool are_labels = false;
    double largest = 0;
    double largest_reference = 0;
    std::int64_t elements = 0;
    std::int64_t unequal = 0;
    std::optional<std::string> fault;  // No tolerance excuses this one.
    std::int64_t other_shapes = 0;     // In so many calls the two differed in shape.
    std::string other_shape;
    std::string worst_call;
  };

 private:
  std::vector<OutputPlan> plans_;
  std::vector<Differences> found_;
  std::optional<std::string> other_count_;
  std::int64_t calls_ = 0;
  bool is_blank_ = true;
};

OutputCheck check_against(const std::vector<Tensor>& outputs, const std::vector<Tensor>& reference,
                          const std::vector<OutputPlan>& plans, Tolerance tolerance);
// Without a reference, only an output that is not finite can be found wrong.
OutputCheck check_alone(const std::vector<Tensor>& outputs, const std::string& why_alone);

}  // namespace infermeter
