#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/json_fwd.hpp"
#include "base/tensors/tensor.hpp"

namespace infermeter {

// Every language model takes its prompt and gives its scores under these names.
constexpr const char* prompt_input = "input_ids";
constexpr const char* logits_output = "logits";

struct DecoderInput {
  // `uses_cache` is the switch of a graph that has one branch for the prompt and one for a step.
  enum class Role { tokens, mask, positions, beams, uses_cache, past };

  std::string name;
  DType dtype = DType::unknown;
  Role role = Role::tokens;
  // Only a past has these: the output that replaces it, its heads, and the size of one.
  std::string present;
  std::int64_t heads = 0;
  std::int64_t head_size = 0;
};

// A plan says how a language model is driven: a prompt, and then one token after another.
struct GenerationPlan {
  std::int64_t batch = 1;
  std::int64_t prompt_tokens = 0;
  std::int64_t generated_tokens = 0;
  std::int64_t vocabulary = 0;
  std::vector<DecoderInput> inputs;  // These and the outputs are all of the file's, in its order.
  std::vector<std::string> outputs;
  bool updates_cache_in_place = false;  // One buffer can be both a past and its present.
  std::int64_t cache_elements = 0;      // The cache ends with so many, as far as the file tells.
  DType cache_dtype = DType::unknown;

  // The last token is never fed back.
  std::int64_t positions() const { return prompt_tokens + generated_tokens - 1; }
  bool feeds_cache() const;
  // Returns an input as it is when `tokens` follow `past` others.
  TensorSpec spec_of(const DecoderInput& input, std::int64_t past, std::int64_t tokens) const;
  std::vector<TensorSpec> specs_at(std::int64_t past, std::int64_t tokens) const;
};
INFERMETER_DECLARE_JSON(GenerationPlan);

// The steps after the first token are kept as the means of up to 16 ranges of them.
struct DepthRange {
  std::int64_t first = 0;
  std::int64_t count = 0;
};
std::vector<DepthRange> depth_ranges(std::int64_t steps);

}  // namespace infermeter
