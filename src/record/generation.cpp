#include "record/generation.hpp"

#include "base/json.hpp"

namespace infermeter {

INFERMETER_DEFINE_JSON(TokenLevels, prompt_tokens, ttft_ms, tpot_ms, overhead_ms, by_depth_ms)
INFERMETER_DEFINE_JSON(Bounded, median, ci_low, ci_high)
INFERMETER_DEFINE_JSON(TokenAtDepth, depth, ms)
INFERMETER_DEFINE_JSON(Generation, prompt_tokens, generated_tokens, token_ids, ttft_ms, tpot_ms,
                       prefill_tokens_per_s, tokens_per_s, cache_mb, logits_for_all_positions,
                       by_depth, growth_ms_per_1000, overhead_share, mj_per_prompt, mj_per_token)

std::optional<double> TokenLevels::figure(std::string_view name, std::int64_t batch) const {
  const double per_ms = 1e3 * static_cast<double>(batch);
  if (name == "ttft") return ttft_ms;
  if (name == "tpot") return tpot_ms;
  if (name == "prefill_tokens_per_s") return per_ms * static_cast<double>(prompt_tokens) / ttft_ms;
  if (name == "tokens_per_s" && tpot_ms) return per_ms / *tpot_ms;
  return std::nullopt;
}

}  // namespace infermeter
