#include "base/input_plan.hpp"

#include <array>

#include "base/elements.hpp"
#include "base/random.hpp"

namespace infermeter {
namespace {

constexpr std::array words{"one", "two", "north", "river", "stone", "light", "first", "paper"};

std::string generate_bytes(const InputPlan& plan, Random& random) {
  const TensorSpec& spec = plan.tensor.spec;
  std::string bytes(byte_size(spec.dtype, spec.shape), '\0');
  if (plan.fill == Fill::patterns) {
    // Finite, normal and positive in every 4-bit, 8-bit and complex format.
    for (char& byte : bytes) byte = static_cast<char>(0x32 + random.below(6));
    return bytes;
  }
  const std::int64_t count = element_count(spec.shape);
  for (std::int64_t i = 0; i < count; ++i) {
    Number value = plan.fill == Fill::unit
                       ? random.uniform()
                       : static_cast<Number>(plan.low) + random.below(plan.high - plan.low + 1);
    if (plan.steps_of) value = plan.steps_of->real(value);
    if (plan.steps_of && plan.quantisation) value = plan.quantisation->stored(value, spec.dtype);
    set_element(spec.dtype, bytes, i, value);
  }
  return bytes;
}

}  // namespace

Tensor make_input(const InputPlan& plan) {
  Tensor tensor = plan.tensor;
  Random random(plan.seed);
  if (plan.fill == Fill::words) {
    tensor.strings.resize(element_count(tensor.spec.shape));
    for (std::string& element : tensor.strings) element = words.at(random.below(words.size()));
  } else if (plan.fill != Fill::given) {
    tensor.bytes = Blob(generate_bytes(plan, random));
  }
  return tensor;
}

}  // namespace infermeter
