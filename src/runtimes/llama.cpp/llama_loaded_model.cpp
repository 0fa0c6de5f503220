#include "runtimes/llama.cpp/llama_loaded_model.hpp"

#include <algorithm>
#include <array>
#include <numeric>

namespace infermeter::llama {
namespace {

class LlamaDecoder final : public Decoder {
 public:
  LlamaDecoder(const Api& api, llama_context* context, Profiler* profiler,
               const GenerationPlan& plan)
      : api_(api), context_(context), profiler_(profiler), plan_(plan), sequences_(plan.batch) {
    std::iota(sequences_.begin(), sequences_.end(), 0);
  }

  void empty_cache() override { api_.llama_memory_clear(api_.llama_get_memory(context_), false); }

  // A long prompt goes in parts, of which only the last has logits.
  Logits decode(std::span<const std::int64_t> tokens, std::int64_t past) override {
    const std::int64_t count = std::ssize(tokens) / plan_.batch;
    const std::int64_t most = std::max<std::int64_t>(api_.llama_n_batch(context_) / plan_.batch, 1);
    Logits logits{.dtype = DType::float32, .shape = {plan_.batch, plan_.vocabulary}};
    for (std::int64_t first = 0; first < count; first += most) {
      const llama_batch batch = batch_of(tokens, past, first, std::min(first + most, count));
      logits.in_runtime += time_of([&] {
        if (api_.llama_decode(context_, batch) != 0)
          throw Failure("inference failed: {}", take_errors());
        api_.llama_synchronize(context_);
      });
    }
    logits.data = reinterpret_cast<const char*>(api_.llama_get_logits(context_));
    if (profiler_ != nullptr) profiler_->end_call();
    return logits;
  }

  std::int64_t cache_bytes() override {
    return static_cast<std::int64_t>(api_.llama_state_seq_get_size(context_, 0)) * plan_.batch;
  }

 private:
  llama_batch batch_of(std::span<const std::int64_t> tokens, std::int64_t past, std::int64_t first,
                       std::int64_t end) {
    const std::int64_t count = std::ssize(tokens) / plan_.batch;
    tokens_.clear();
    positions_.clear();
    owners_.clear();
    wants_logits_.clear();
    for (llama_seq_id& sequence : sequences_) {
      for (std::int64_t i = first; i < end; ++i) {
        tokens_.push_back(static_cast<llama_token>(tokens[sequence * count + i]));
        positions_.push_back(static_cast<llama_pos>(past + i));
        owners_.push_back(&sequence);
        wants_logits_.push_back(i + 1 == count ? 1 : 0);
      }
    }
    owner_counts_.resize(tokens_.size(), 1);
    return {.n_tokens = static_cast<std::int32_t>(tokens_.size()),
            .token = tokens_.data(),
            .pos = positions_.data(),
            .n_seq_id = owner_counts_.data(),
            .seq_id = owners_.data(),
            .logits = wants_logits_.data()};
  }

  const Api& api_;
  llama_context* context_;
  Profiler* profiler_;
  const GenerationPlan& plan_;
  std::vector<llama_seq_id> sequences_;
  // Each token of a batch has an entry in these.
  std::vector<llama_token> tokens_;
  std::vector<llama_pos> positions_;
  std::vector<std::int32_t> owner_counts_;
  std::vector<llama_seq_id*> owners_;
  std::vector<std::int8_t> wants_logits_;
};

// The settings are llama-bench's.
class LlamaModel final : public ProfiledModel {
 public:
  LlamaModel(const Api& api, ggml_backend_dev_t device, const RequestedSettings& settings,
             bool is_profiled)
      : api_(api), devices_{device, nullptr} {
    const GenerationPlan& plan = settings.generation.value();
    llama_model_params of_model = api.llama_model_default_params();
    of_model.devices = devices_.data();
    llama_context_params of_context = api.llama_context_default_params();
    of_context.n_ctx = plan.batch * (plan.positions() + 1);
    of_context.n_seq_max = plan.batch;
    of_context.n_threads = of_context.n_threads_batch = settings.threads;
    of_context.swa_full = false;
    apply_options(settings, of_model, of_context);
    if (is_profiled) profiler_.emplace(api, of_context);

    take_errors();
    model_.reset(api.llama_model_load_from_file(settings.model_path.c_str(), of_model));
    if (model_) context_.reset(api.llama_init_from_model(model_.get(), of_context));
    if (!context_) throw Failure("llama.cpp cannot load the model: {}", take_errors());
    // Without a pool of its own, each call would start and end its threads.
    ggml_threadpool_params of_pool = api.ggml_threadpool_params_default(settings.threads);
    pool_.reset(api.of_cpu_backend<decltype(ggml_threadpool_new)>("ggml_threadpool_new")(&of_pool));
    api.llama_attach_threadpool(context_.get(), pool_.get(), nullptr);
    read_back(settings, of_context);
    // The last layer is that of the logits.
    const int layers = api.llama_model_n_layer(model_.get()) + 1;
    for (int i = 0; of_model.n_gpu_layers >= 0 && i < layers - of_model.n_gpu_layers; ++i)
      cpu_nodes_.push_back(fmt::format("blk.{}", i));
  }

  EffectiveSettings settings() const override { return effective_; }
  // llama.cpp does not tell which single operators a GPU's backend lacks.
  std::optional<Row> cpu_nodes() override {
    return cpu_nodes_.empty() ? std::nullopt : std::optional(cpu_nodes_);
  }
  std::unique_ptr<Decoder> decoder(const GenerationPlan& plan) override {
    return std::make_unique<LlamaDecoder>(api_, context_.get(), profiler_ ? &*profiler_ : nullptr,
                                          plan);
  }
  void start_profile() override { profiler_.value().start(); }
  KernelProfile take_profile() override { return profiler_.value().finish(); }

  void copy_in(const std::vector<Tensor>& /*inputs*/) override { refuse_single_call(); }
  void run() override { refuse_single_call(); }
  std::vector<Tensor> outputs() override { refuse_single_call(); }
  void copy_out() override { refuse_single_call(); }

 private:
  [[noreturn]] static void refuse_single_call() { throw Failure("llama.cpp only generates"); }

  void read_back(const RequestedSettings& settings, const llama_context_params& of_context) {
    llama_context* context = context_.get();
    effective_ = {settings.device, settings.model_precision, api_.llama_n_threads(context)};
    effective_.others = {{"n_ctx", std::to_string(api_.llama_n_ctx_seq(context))},
                         {"n_ubatch", std::to_string(api_.llama_n_ubatch(context))},
                         {"type_k", api_.ggml_type_name(of_context.type_k)},
                         {"type_v", api_.ggml_type_name(of_context.type_v)}};
    const std::optional<Warning> doubt = doubt_of_build(api_.llama_print_system_info());
    if (doubt && settings.device == "cpu") effective_.warnings.push_back(*doubt);
  }

  const Api& api_;
  std::array<ggml_backend_dev_t, 2> devices_;
  std::optional<Profiler> profiler_;
  Owned<llama_model> model_{nullptr, api_.llama_model_free};
  Owned<ggml_threadpool> pool_{
      nullptr, api_.of_cpu_backend<decltype(ggml_threadpool_free)>("ggml_threadpool_free")};
  Owned<llama_context> context_{nullptr, api_.llama_free};
  EffectiveSettings effective_;
  Row cpu_nodes_;
};

}  // namespace

std::unique_ptr<ProfiledModel> load_model(const Api& api, ggml_backend_dev_t device,
                                          const RequestedSettings& settings, bool is_profiled) {
  return std::make_unique<LlamaModel>(api, device, settings, is_profiled);
}

}  // namespace infermeter::llama
