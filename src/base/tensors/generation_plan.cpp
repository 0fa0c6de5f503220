#include "base/tensors/generation_plan.hpp"

#include <algorithm>

#include "base/json.hpp"
#include "base/lists.hpp"

namespace infermeter {

INFERMETER_DEFINE_JSON(DecoderInput, name, dtype, role, present, heads, head_size)
INFERMETER_DEFINE_JSON(GenerationPlan, batch, prompt_tokens, generated_tokens, vocabulary, inputs,
                       outputs, updates_cache_in_place, cache_elements, cache_dtype)

bool GenerationPlan::feeds_cache() const {
  return std::ranges::count(inputs, DecoderInput::Role::past, &DecoderInput::role) > 0;
}

TensorSpec GenerationPlan::spec_of(const DecoderInput& input, std::int64_t past,
                                   std::int64_t tokens) const {
  using Role = DecoderInput::Role;
  TensorSpec spec{input.name, input.dtype, {batch, tokens}};
  if (input.role == Role::mask) spec.shape = {batch, past + tokens};
  if (input.role == Role::beams) spec.shape = {batch};
  if (input.role == Role::uses_cache) spec.shape = {1};
  if (input.role == Role::past) spec.shape = {batch, input.heads, past, input.head_size};
  return spec;
}

std::vector<TensorSpec> GenerationPlan::specs_at(std::int64_t past, std::int64_t tokens) const {
  return transformed(inputs,
                     [&](const DecoderInput& input) { return spec_of(input, past, tokens); });
}

std::vector<DepthRange> depth_ranges(std::int64_t steps) {
  const std::int64_t count = std::min<std::int64_t>(steps, 16);
  std::vector<DepthRange> ranges(count);
  for (std::int64_t i = 0; i < count; ++i)
    ranges[i] = {steps * i / count, steps * (i + 1) / count - steps * i / count};
  return ranges;
}

}  // namespace infermeter
