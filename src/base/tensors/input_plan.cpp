#include "base/tensors/input_plan.hpp"

#include <array>
#include <cmath>

#include "base/random.hpp"
#include "base/tensors/elements.hpp"

namespace infermeter {
namespace {

constexpr std::array words{"one", "two", "north", "river", "stone", "light", "first", "paper"};

// Patches give values in (0, 1). They need no layout, as a short dimension is taken for channels.
class Patches {
 public:
  Patches(Shape shape, Random& random)
      : shape_(std::move(shape)),
        seed_(random()),
        across_(1 + static_cast<std::int64_t>(random.below(8))),
        contrast_(0.2F + 0.8F * random.uniform()),
        floor_((1 - contrast_) * random.uniform()),
        grain_(0.2F * random.uniform()) {}

  float at(std::int64_t index, float noise) const {
    std::uint64_t patch = 0;
    for (auto size = shape_.rbegin(); size != shape_.rend(); index /= *size++) {
      patch = patch * 8 + (*size <= 4 ? index % *size : index % *size * across_ / *size);
    }
    return floor_ + contrast_ * ((1 - grain_) * Random(seed_, patch).uniform() + grain_ * noise);
  }

 private:
  Shape shape_;
  std::uint64_t seed_;
  std::int64_t across_;
  float contrast_;
  float floor_;
  float grain_;
};

Number draw(const InputPlan& plan, Random& random) {
  if (plan.fill == Fill::unit) return random.uniform();
  return static_cast<Number>(plan.low) + random.below(plan.high - plan.low + 1);
}

Number at_level(const InputPlan& plan, float level) {
  if (plan.fill == Fill::unit) return level;
  return plan.low + std::round(static_cast<Number>(level) * (plan.high - plan.low));
}

std::string generate_bytes(const InputPlan& plan, Random& random) {
  const TensorSpec& spec = plan.tensor.spec;
  std::string bytes(byte_size(spec.dtype, spec.shape), '\0');
  if (plan.fill == Fill::patterns) {
    // These bytes are finite, normal and positive in every 4-bit, 8-bit and complex format.
    for (char& byte : bytes) byte = static_cast<char>(0x32 + random.below(6));
    return bytes;
  }
  std::optional<Patches> patches;
  if (plan.patchy) patches.emplace(spec.shape, random);
  const std::int64_t count = element_count(spec.shape);
  for (std::int64_t i = 0; i < count; ++i) {
    Number value = patches ? at_level(plan, patches->at(i, random.uniform())) : draw(plan, random);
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
