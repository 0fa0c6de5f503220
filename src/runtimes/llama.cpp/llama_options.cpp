#include "runtimes/llama.cpp/llama_loaded_model.hpp"

namespace infermeter::llama {
namespace {

std::int32_t count_in(const std::string& key, const std::string& value) {
  constexpr std::int64_t most = 1'000'000;
  const std::int64_t count = parse_integer(value).value_or(0);
  if (count < 1 || count > most)
    throw Refusal("option {} cannot be '{}'; it takes 1 to {}", key, value, most);
  return static_cast<std::int32_t>(count);
}

ggml_type cache_type_in(const std::string& key, const std::string& value) {
  return choose<ggml_type>(key, value,
                           {{"f32", GGML_TYPE_F32},
                            {"f16", GGML_TYPE_F16},
                            {"bf16", GGML_TYPE_BF16},
                            {"q8_0", GGML_TYPE_Q8_0},
                            {"q4_0", GGML_TYPE_Q4_0}});
}

}  // namespace

void apply_options(const RequestedSettings& settings, llama_model_params& model,
                   llama_context_params& context) {
  for (const auto& [key, value] : settings.options) {
    if (key == "n_batch") {
      context.n_batch = count_in(key, value);
    } else if (key == "n_ubatch") {
      context.n_ubatch = count_in(key, value);
    } else if (key == "type_k") {
      context.type_k = cache_type_in(key, value);
    } else if (key == "type_v") {
      context.type_v = cache_type_in(key, value);
    } else if (key == "flash_attn") {
      context.flash_attn_type =
          is_on(key, value) ? LLAMA_FLASH_ATTN_TYPE_ENABLED : LLAMA_FLASH_ATTN_TYPE_DISABLED;
    } else if (key == "n_gpu_layers") {
      if (settings.device == "cpu") throw Refusal("option {} needs a GPU as --device", key);
      model.n_gpu_layers = count_in(key, value);
    } else {
      throw_no_option("llama.cpp", key,
                      {"flash_attn", "n_batch", "n_gpu_layers", "n_ubatch", "type_k", "type_v"});
    }
  }
  // llama.cpp aborts where one step of all sequences does not fit.
  if (std::min(context.n_batch, context.n_ubatch) < context.n_seq_max)
    throw Refusal(
        "llama.cpp cannot load the model: n_batch and n_ubatch must be at least the batch of {}",
        context.n_seq_max);
}

}  // namespace infermeter::llama
