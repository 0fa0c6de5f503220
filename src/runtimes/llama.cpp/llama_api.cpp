#include "runtimes/llama.cpp/llama_api.hpp"

#include <array>
#include <mutex>
#include <utility>

namespace infermeter::llama {
namespace {

constexpr std::string_view known_version = "0.25.3";

// A later build may return a longer structure.
template <typename Params>
struct Padded {
  Params params;
  std::array<char, 1024> room;
};

// The structures change between commits of one version, and their defaults then move.
bool has_known_structures(const SharedLibrary& library) {
  const auto model =
      library.function<Padded<llama_model_params>()>("llama_model_default_params")().params;
  const auto context =
      library.function<Padded<llama_context_params>()>("llama_context_default_params")().params;
  return model.n_gpu_layers == -1 && model.split_mode == LLAMA_SPLIT_MODE_LAYER &&
         model.use_extra_bufts && !model.check_tensors && !model.no_host &&
         context.n_ubatch == 512 && context.n_threads == GGML_DEFAULT_N_THREADS &&
         context.n_threads_batch == GGML_DEFAULT_N_THREADS && context.defrag_thold == -1 &&
         context.type_k == GGML_TYPE_F16 && context.type_v == GGML_TYPE_F16 &&
         !context.embeddings && context.swa_full && !context.kv_unified;
}

// Copies of a model log from several threads.
std::mutex errors_mutex;
std::string errors;

}  // namespace

std::string require_known_build(const std::string& library) {
  const SharedLibrary opened(library);
  std::string version = "unknown";
  try {
    version = opened.function<const char*()>("ggml_version")();
    if (version == known_version && has_known_structures(opened))
      return opened.function<const char*()>("llama_version")();
  } catch (const Failure&) {
    // A build that lacks these functions is older still.
  }
  throw Failure(
      "this build of llama.cpp, with ggml {}, has an unknown binary interface: use the one in "
      "llama-cpp-python 0.3.36, which has ggml {}",
      version, known_version);
}

std::optional<Warning> doubt_of_build(const std::string& system_info) {
  // Each feature has its name in /proc/cpuinfo, and that in llama.cpp.
  constexpr auto features =
      std::to_array<std::pair<const char*, const char*>>({{"avx2", "AVX2"},
                                                          {"avx512bw", "AVX512"},
                                                          {"avx512_vnni", "AVX512_VNNI"},
                                                          {"asimddp", "DOTPROD"},
                                                          {"i8mm", "MATMUL_INT8"}});
  const std::string cpu = one_line(read_text("/proc/cpuinfo"));
  Row unused;
  for (const auto& [flag, feature] : features) {
    if (contains(cpu, fmt::format(" {} ", flag)) &&
        !contains(system_info, fmt::format(" {} = 1", feature)))
      unused.emplace_back(feature);
  }
  if (unused.empty()) return std::nullopt;
  return {
      {"slow_build",
       fmt::format("This build of llama.cpp does not use the CPU's {}, and may be several times "
                   "slower than one that does. Build it on this machine.",
                   join(unused))}};
}

void keep_errors(ggml_log_level level, const char* text, void* /*unused*/) {
  const std::scoped_lock lock(errors_mutex);
  if (level == GGML_LOG_LEVEL_ERROR && errors.empty()) errors = text;
}

std::string take_errors() {
  const std::scoped_lock lock(errors_mutex);
  const std::string first = rewritten(std::exchange(errors, ""), {{R"(^\w+: )", ""}});
  return first.empty() ? "it gives no reason" : first;
}

}  // namespace infermeter::llama
