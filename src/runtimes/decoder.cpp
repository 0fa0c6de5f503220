#include "runtimes/decoder.hpp"

#include <cstring>

namespace infermeter {

void fill_step_input(std::string& bytes, const GenerationPlan& plan, const DecoderInput& input,
                     std::span<const std::int64_t> tokens, std::int64_t past) {
  using Role = DecoderInput::Role;
  const std::int64_t count = std::ssize(tokens) / plan.batch;
  const std::int64_t elements = element_count(plan.spec_of(input, past, count).shape);
  const std::int64_t width = byte_size(input.dtype, {1});
  bytes.resize(elements * width);
  for (std::int64_t i = 0; i < elements; ++i) {
    std::int64_t value = 1;
    if (input.role == Role::tokens) value = tokens[i];
    if (input.role == Role::positions) value = past + i % count;
    if (input.role == Role::beams) value = i;
    if (input.role == Role::uses_cache) value = past > 0 ? 1 : 0;
    // A narrower integer is the first bytes of a wider one.
    std::memcpy(&bytes[i * width], &value, width);
  }
}

}  // namespace infermeter
