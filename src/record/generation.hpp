#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "base/json_fwd.hpp"

// These are a language model's figures. docs/reference/language-models.md defines them.
namespace infermeter {

// Each figure is the median over one round's generations.
struct TokenLevels {
  std::int64_t prompt_tokens = 0;
  double ttft_ms = 0;
  std::optional<double> tpot_ms;  // A generation of one token has only the figure above.
  double overhead_ms = 0;         // So much of a later token's time was our own work.
  std::vector<double> by_depth_ms;

  // The figure has its name of --fail-if.
  std::optional<double> figure(std::string_view name, std::int64_t batch) const;
};
INFERMETER_DECLARE_JSON(TokenLevels);

struct Bounded {
  double median = 0;
  std::optional<double> ci_low;
  std::optional<double> ci_high;
};
INFERMETER_DECLARE_JSON(Bounded);

struct TokenAtDepth {
  double depth = 0;  // The cache holds so many tokens before this one's step.
  double ms = 0;
};

struct Generation {
  std::int64_t prompt_tokens = 0;
  std::int64_t generated_tokens = 0;
  std::vector<std::int64_t> token_ids;
  Bounded ttft_ms;
  std::optional<Bounded> tpot_ms;
  double prefill_tokens_per_s = 0;
  std::optional<double> tokens_per_s;
  double cache_mb = 0;
  bool logits_for_all_positions = false;
  std::vector<TokenAtDepth> by_depth;
  std::optional<Bounded> growth_ms_per_1000;
  std::optional<double> overhead_share;
  // The energy pass adds these two.
  std::optional<Bounded> mj_per_prompt;
  std::optional<Bounded> mj_per_token;
};
INFERMETER_DECLARE_JSON(Generation);

}  // namespace infermeter
