#include "measure/outputs/agreement.hpp"

#include <algorithm>
#include <cmath>

#include "base/tensors/quantisation.hpp"
#include "base/units.hpp"

namespace infermeter {
namespace {

std::optional<Quantisation> quantisation_at(const std::vector<OutputPlan>& plans, std::size_t i) {
  return i < plans.size() ? plans[i].quantisation : std::nullopt;
}

using Differences = OutputChecker::Differences;

std::string on_call(const std::string& call) { return call.empty() ? "" : " on sample " + call; }

void add_numbers(Differences& found, const Tensor& output, const Tensor& reference,
                 const std::optional<Quantisation>& quantisation, const std::string& call) {
  found.are_labels = !quantisation && element_kind(reference.spec.dtype) != ElementKind::floating;
  bool non_finite = false;
  bool nan_in_reference = false;
  const double before = found.largest;
  for_each_real_pair(output, quantisation, reference, quantisation, [&](double a, double b) {
    ++found.elements;
    if (std::isfinite(b)) found.largest_reference = std::max(found.largest_reference, std::fabs(b));
    if (a == b) return;  // As with the infinities of a mask.
    ++found.unequal;
    non_finite = non_finite || !std::isfinite(a) || !std::isfinite(b);
    nan_in_reference = nan_in_reference || std::isnan(b);
    if (!non_finite) found.largest = std::max(found.largest, std::fabs(a - b));
  });
  if (found.largest > before) found.worst_call = call;
  if (found.fault || !non_finite) return;
  found.fault = !nan_in_reference ? "and the reference's differ by NaN or infinity" + on_call(call)
                : call.empty()    ? "is NaN on the reference: give real data with --input"
                                  : "is NaN on the reference," + on_call(call);
}

// What is wrong with the output, if anything.
std::optional<std::string> judge(const Differences& found, std::int64_t calls,
                                 const std::optional<Quantisation>& quantisation,
                                 Tolerance tolerance, OutputError& error) {
  if (found.fault) return found.fault;
  // A close call may move a detection across its threshold, in a few of many samples.
  if (found.other_shapes == calls ||
      static_cast<double>(found.other_shapes) > tolerance.relative * static_cast<double>(calls))
    return found.other_shape;
  // Labels and indices are not near or far, and a close call may flip a few of them.
  const bool labels = found.are_labels;
  const double relative =
      labels ? static_cast<double>(found.unequal) /
                   static_cast<double>(std::max<std::int64_t>(found.elements, 1))
             : found.largest / (found.largest_reference > 0 ? found.largest_reference : 1);
  error.relative_error = relative;
  if (quantisation) error.steps = std::round(found.largest / quantisation->scale);
  // A few steps are rounding, and so is a millionth, by which approximations of a sigmoid differ
  // in its tail: unless that is most of what there was.
  const bool few_steps = error.steps && *error.steps <= tolerance.steps;
  const bool rounding = (few_steps && (*error.steps <= 1 || relative < 1)) ||
                        (!labels && tolerance.steps > 0 && found.largest <= 1e-6 && relative < 0.5);
  if (relative <= tolerance.relative || rounding) return std::nullopt;
  return fmt::format("differs from the reference's {} {} of its {}{}{}, and {} is allowed",
                     labels ? "in" : "by", format_percent(relative),
                     labels ? "elements" : "largest value",
                     error.steps ? fmt::format(" ({} steps)", *error.steps) : "",
                     found.worst_call.empty() ? "" : ", most" + on_call(found.worst_call),
                     format_percent(tolerance.relative));
}

}  // namespace

void for_each_real_pair(const Tensor& a, const std::optional<Quantisation>& of_a, const Tensor& b,
                        const std::optional<Quantisation>& of_b,
                        const std::function<void(double, double)>& visit) {
  const Tensor left = real_values(a, of_a);
  const Tensor right = real_values(b, of_b);
  const std::int64_t count = element_count(left.spec.shape);
  for (std::int64_t i = 0; i < count; ++i) {
    visit(static_cast<double>(element_at(DType::float64, left.bytes.view(), i)),
          static_cast<double>(element_at(DType::float64, right.bytes.view(), i)));
  }
}

bool same_extent(Shape a, Shape b) {
  std::erase(a, 1);
  std::erase(b, 1);
  return a == b;
}

bool all_zero(const std::vector<Tensor>& outputs, const std::vector<OutputPlan>& plans) {
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (!is_numeric(outputs[i].spec.dtype)) return false;
    const Tensor real = real_values(outputs[i], quantisation_at(plans, i));
    const std::int64_t count = element_count(real.spec.shape);
    for (std::int64_t at = 0; at < count; ++at) {
      if (element_at(DType::float64, real.bytes.view(), at) != 0) return false;
    }
  }
  return true;
}

// Each is some times the largest error of correct runtimes, which docs/benchmarks.md gives.
Tolerance tolerance_for(const std::string& precision, std::optional<double> chosen) {
  if (chosen) return {*chosen};
  if (precision == "fp32" || precision == "fp64") return {0.001, 1};
  if (precision == "tf32" || precision == "fp16") return {0.05, 3};
  return {0.2, 3};
}

void OutputChecker::add(const std::vector<Tensor>& outputs, const std::vector<Tensor>& reference,
                        const std::string& call) {
  if (outputs.size() != reference.size()) {
    other_count_ = fmt::format("there are {} outputs, and {} on the reference", outputs.size(),
                               reference.size());
    return;
  }
  ++calls_;
  is_blank_ = is_blank_ && all_zero(reference, plans_);
  found_.resize(outputs.size());
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const TensorSpec& own = outputs[i].spec;
    const TensorSpec& theirs = reference[i].spec;
    Differences& found = found_[i];
    found.output = own.name;
    if (theirs.dtype == DType::unknown) {
      found.is_tensor = false;
    } else if (!same_extent(own.shape, theirs.shape)) {
      ++found.other_shapes;
      found.other_shape =
          fmt::format("has the shape {}{}, and the reference's {}", format_shape(own.shape),
                      on_call(call), format_shape(theirs.shape));
    } else if (is_numeric(own.dtype) && is_numeric(theirs.dtype)) {
      add_numbers(found, outputs[i], reference[i], quantisation_at(plans_, i), call);
    } else if (outputs[i].strings != reference[i].strings ||
               outputs[i].bytes.view() != reference[i].bytes.view()) {
      found.fault = "differs from the reference's" + on_call(call);
    }
  }
}

OutputCheck OutputChecker::result(Tolerance tolerance) const {
  OutputCheck check{
      .passed = !other_count_, .tolerance = tolerance.relative, .reason = other_count_};
  if (other_count_) return check;
  for (std::size_t i = 0; i < found_.size(); ++i) {
    OutputError& error = check.outputs.emplace_back(OutputError{found_[i].output});
    if (!found_[i].is_tensor) {
      if (check.passed != true) continue;
      check.passed.reset();
      check.reason = fmt::format("output '{}' is not a tensor", error.name);
      continue;
    }
    const auto fault = judge(found_[i], calls_, quantisation_at(plans_, i), tolerance, error);
    error.passed = !fault;
    check.max_relative_error = std::max(check.max_relative_error, error.relative_error);
    if (!fault || check.passed == false) continue;
    check.passed = false;
    check.reason = fmt::format("output '{}' {}", error.name, *fault);
  }
  if (check.passed == true && is_blank_) {
    check.passed.reset();
    check.reason = "the reference gives only zeros for these inputs, as a broken device would";
  }
  // The largest of some outputs' errors would pass for the largest of all.
  const auto has_no_error = [](const OutputError& error) { return !error.relative_error; };
  if (std::ranges::any_of(check.outputs, has_no_error)) check.max_relative_error.reset();
  return check;
}

OutputCheck check_against(const std::vector<Tensor>& outputs, const std::vector<Tensor>& reference,
                          const std::vector<OutputPlan>& plans, Tolerance tolerance) {
  OutputChecker checker(plans);
  checker.add(outputs, reference);
  return checker.result(tolerance);
}

OutputCheck check_alone(const std::vector<Tensor>& outputs, const std::string& why_alone) {
  for (const Tensor& output : outputs) {
    if (all_finite(output.spec.dtype, output.bytes.view())) continue;
    return {.passed = false,
            .reason = fmt::format("output '{}' has NaN or infinity", output.spec.name)};
  }
  return {.reason = why_alone};
}

}  // namespace infermeter
