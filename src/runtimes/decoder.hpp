#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "base/clock.hpp"
#include "base/tensors/generation_plan.hpp"

namespace infermeter {

// The scores lie in the runtime's memory until its next call, by sequence and then by position.
struct Logits {
  DType dtype = DType::unknown;
  const char* data = nullptr;
  Shape shape;
  Duration in_runtime{};  // The runtime's own call took this long.
};

// A decoder drives a loaded language model, and keeps its cache of keys and values.
class Decoder {
 public:
  virtual ~Decoder() = default;

  virtual void empty_cache() = 0;
  // `tokens` has equally many for each sequence of the batch, and they follow `past` others.
  virtual Logits decode(std::span<const std::int64_t> tokens, std::int64_t past) = 0;
  // It is asked after a whole generation, and may be slow.
  virtual std::int64_t cache_bytes() = 0;
};

// Writes the values of an input that is no past, for that call of `decode`.
void fill_step_input(std::string& bytes, const GenerationPlan& plan, const DecoderInput& input,
                     std::span<const std::int64_t> tokens, std::int64_t past);

template <typename Step>
Duration time_of(Step step) {
  const Duration start = system_clock().now();
  step();
  return system_clock().now() - start;
}

}  // namespace infermeter
