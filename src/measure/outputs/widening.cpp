#include "measure/outputs/widening.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "runtimes/catalogue.hpp"

namespace infermeter {
namespace {

// Runtimes rename what they fuse, so all convolutions are one family, and all matrix products.
std::string family_of(const std::string& op) {
  if (matches("*conv*", op) && !matches("*convert*", op)) return "convolutions";
  if (matches("*matmul*", op) || matches("*gemm*", op) || matches("fully*connected*", op))
    return "matrix products";
  return op.starts_with("QLinear") ? op.substr(std::string_view("QLinear").size()) : op;
}

bool is_product_family(const std::string& family) {
  return has({"convolutions", "matrix products"}, family);
}

void warn_of_widening(const Subject& subject, const std::map<std::string, int>& found,
                      std::vector<Warning>& warnings) {
  std::map<std::string, std::pair<int, int>> by_family;
  for (const auto& [op, count] : subject.quantised.value().operators) {
    auto& [widened, all] = by_family[family_of(op)];
    widened += found.contains(op) ? found.at(op) : 0;
    all += count;
  }
  std::vector<std::string> parts;
  for (const auto& [family, counts] : by_family) {
    if (counts.first > 0 && is_product_family(family))
      parts.push_back(
          fmt::format("{} of the {} quantised {}", counts.first, counts.second, family));
  }
  if (parts.empty()) return;
  warn(warnings, "precision_widened",
       "On {}, {} computes {} in floating point. Quantise the activations to uint8, or "
       "compare with the float model and another runtime.",
       subject.point.device, subject.point.runtime, join(parts, " and "));
}

}  // namespace

bool tells_precision(const Subject& subject) {
  return has(runtime_named(subject.point.runtime).tells_precision_on, subject.point.device_kind());
}

std::vector<Kernel> kernels_of_one_call(const Loading& loading, Worker& worker) {
  loading.load_profiled(worker, false);
  worker.start_profile();
  worker.time_block({});
  return worker.take_profile().kernels;
}

// An operator without an integer kernel may have been fused into another instead, so each one that
// counts must have a kernel in floating point.
std::map<std::string, int> widened_operators(const std::map<std::string, int>& quantised,
                                             const std::vector<Kernel>& kernels) {
  std::map<std::string, int> in_integers;
  std::map<std::string, int> in_float;
  for (const Kernel& kernel : kernels) {
    if (kernel.precision)
      ++(kernel.precision->starts_with("int") ? in_integers : in_float)[family_of(kernel.op)];
  }
  std::map<std::string, int> widened;
  for (const auto& [op, count] : quantised) {
    const std::string family = family_of(op);
    const int as_meant = std::min(count, in_integers[family]);
    const int others = std::min(count - as_meant, in_float[family]);
    in_integers[family] -= as_meant;
    in_float[family] -= others;
    if (others > 0) widened[op] = others;
  }
  return widened;
}

std::optional<std::string> principal_precision(const std::vector<Kernel>& kernels) {
  const auto principal = std::ranges::max_element(kernels, {}, [](const Kernel& kernel) {
    const bool converts = matches("*quantize*", kernel.op) ||
                          has({"Transpose", "Reorder", "Convert", "Cast"}, kernel.op);
    return std::tuple(is_product_family(family_of(kernel.op)), !converts,
                      kernel.precision.has_value());
  });
  return principal == kernels.end() ? std::nullopt : principal->precision;
}

std::map<std::string, int> find_widening(const Subject& subject, const Loading& loading,
                                         Worker& worker, std::vector<Warning>& warnings) {
  std::map<std::string, int> widened;
  if (!subject.quantised || subject.quantised->operators.empty()) return widened;
  const std::map<std::string, int>& quantised = subject.quantised->operators;
  if (tells_precision(subject)) {
    widened = widened_operators(quantised, kernels_of_one_call(loading, worker));
  } else if (has(runtime_named(subject.point.runtime).widens_quantised_on,
                 subject.point.device_kind())) {
    widened = quantised;
    std::erase_if(widened, [](const auto& each) {
      return contains(each.first, "Integer") || each.first.starts_with("Q");
    });
  }
  warn_of_widening(subject, widened, warnings);
  return widened;
}

}  // namespace infermeter
