#include "runtimes/litert/litert_loaded_model.hpp"

#include <set>

#include "runtimes/litert/litert_buffers.hpp"
#include "runtimes/litert/litert_delegate.hpp"
#include "runtimes/litert/litert_model.hpp"

namespace infermeter::litert {
namespace {

class LiteRtLoadedModel final : public ProfiledModel {
 public:
  LiteRtLoadedModel(const Api& api, std::string folder, const RequestedSettings& settings,
                    const std::vector<TensorSpec>& inputs, Profiler profiler)
      : api_(api), folder_(std::move(folder)), settings_(settings) {
    const bool gpu = uses_gpu(settings);
    const bool cpu = settings.device == "cpu";
    const int threads_before = threads_in_process();
    options_ = make_options(api, settings, profiler);
    const std::array environment{EnvironmentOption{EnvironmentOption::library_folder,
                                                   EnvironmentOption::text,
                                                   {.string = folder_.c_str()}},
                                 EnvironmentOption{EnvironmentOption::accelerators,
                                                   EnvironmentOption::integer,
                                                   {.number = gpu ? on_cpu | on_gpu : on_cpu}}};
    environment_ = api.own("Environment", api.create_environment.get(2, environment.data()));
    if (uses_delegate(settings)) {
      delegate_.emplace(settings).register_in(api, environment_.get());
      effective_.run_moves_inputs = effective_.run_moves_outputs = true;
    }
    model_ = std::make_unique<ModelHandle>(api, environment_.get(), settings);
    compiled_ = api.own("CompiledModel",
                        api.compile.get(environment_.get(), model_->handle(), options_.get()));
    // XNNPACK starts its pool at once, and the other kernels theirs when they need it.
    const bool has_pool = uses_xnnpack(settings) || settings.threads == 1;
    if (cpu && has_pool) effective_.threads = threads_in_process() - threads_before + 1;
    if (cpu) effective_.device = "cpu";
    if (cpu && settings.precision == "fp32") effective_.precision = "fp32";
    add_warnings(gpu);

    if (model_->has_state()) effective_.state = model_->resetting_signature() ? "reset" : "kept";
    buffers_ = std::make_unique<Buffers>(api, environment_.get(), compiled_.get(), *model_,
                                         settings, inputs);
    effective_.inputs = buffers_->input_specs();
    if (!gpu) return;
    effective_.run_moves_inputs = buffers_->has_inputs_on_host();
    effective_.run_moves_outputs = buffers_->has_outputs_on_host();
  }

  EffectiveSettings settings() const override { return effective_; }

  void copy_in(const std::vector<Tensor>& inputs) override { buffers_->write(inputs); }

  void resize(const std::vector<TensorSpec>& inputs) override {
    buffers_.reset();
    buffers_ = std::make_unique<Buffers>(api_, environment_.get(), compiled_.get(), *model_,
                                         settings_, inputs);
  }

  void run() override {
    // Only the first calls are likely to fail, and they are not among the samples.
    if (explained_calls_ == 0) return buffers_->invoke();
    --explained_calls_;
    const CapturedLog log;
    try {
      buffers_->invoke();
    } catch (const Failure& failure) {
      throw Failure("inference failed: {}", explain(log.text(), failure.what()));
    }
  }

  void reset_state() override {
    const std::optional<std::size_t> signature = model_->resetting_signature();
    Handle none = nullptr;  // LiteRT refuses a null list, even an empty one.
    if (signature) api_.run(compiled_.get(), *signature, 0, &none, 0, &none);
  }

  void copy_out() override { buffers_->read(); }

  std::vector<Tensor> outputs() override { return tensors_of(buffers_->read()); }

  // LiteRT tells how many nodes it left, and only its profiler tells which.
  std::optional<std::vector<std::string>> cpu_nodes() override {
    LiteRtLoadedModel traced(api_, folder_, settings_, effective_.inputs, Profiler::tracing);
    if (api_.is_fully_delegated.get<bool>(traced.compiled_.get()))
      return std::vector<std::string>{};
    traced.copy_in(buffers_->held_inputs());
    try {
      return traced.undelegated_nodes();
    } catch (const Refusal&) {
      throw;
    } catch (const Failure&) {
      return std::nullopt;  // Before 2.4, its GPU cannot run under the profiler.
    }
  }

  void start_profile() override { api_.start_profiler(api_.profiler.get(compiled_.get())); }

  KernelProfile take_profile() override {
    Handle main = api_.subgraph.get(model_->handle(), model_->main_graph());
    return profile_of(take_events(api_, api_.profiler.get(compiled_.get())), model_->main_graph(),
                      api_.operator_count.get<std::size_t>(main));
  }

 private:
  void add_warnings(bool gpu) {
    if (!model_->copied_outputs().empty()) {
      warn(effective_.warnings, "outputs_copied",
           "The latency includes a copy of {}, which LiteRT sizes while it runs and cannot "
           "hand over otherwise. Export the model with fixed shapes to avoid it.",
           join(model_->copied_outputs()));
    }
    if (gpu && !settings_.precision.starts_with("fp")) {
      warn(effective_.warnings, "precision_widened",
           "LiteRT's GPU accelerator computes a quantised model in {}. Compare with the "
           "float model before choosing this one for a GPU.",
           settings_.float_precision.value_or("fp32"));
    }
  }

  std::vector<std::string> undelegated_nodes() {
    start_profile();
    run();
    const std::vector<ProfilerEvent> events = take_events(api_, api_.profiler.get(compiled_.get()));
    std::vector<std::string> nodes;
    std::set<std::pair<std::uint64_t, std::uint64_t>> seen;
    bool any_delegated = false;
    for (const ProfilerEvent& event : events) {
      if (event.type != ProfilerEvent::operator_type ||
          !seen.emplace(event.subgraph, event.node).second)
        continue;
      // A delegate's nodes are numbered after the file's.
      Handle graph = api_.subgraph.get(model_->handle(), event.subgraph);
      if (event.node >= api_.operator_count.get<std::size_t>(graph)) {
        any_delegated = true;
        continue;
      }
      Handle node = api_.operator_at.get(graph, event.node);
      const bool named = api_.operator_output_count.get<std::size_t>(node) > 0;
      nodes.push_back(fmt::format(
          "{} '{}'", event.tag,
          named ? api_.tensor_name.get<const char*>(api_.operator_output.get(node, 0)) : ""));
    }
    if (!any_delegated) throw Refusal("device '{}' takes no node of this model", settings_.device);
    return nodes;
  }

  const Api& api_;
  std::string folder_;
  RequestedSettings settings_;
  EffectiveSettings effective_;
  std::optional<ExternalDelegate> delegate_;
  Owned environment_{nullptr, nullptr};
  std::unique_ptr<ModelHandle> model_;
  Owned options_{nullptr, nullptr};
  Owned compiled_{nullptr, nullptr};
  std::unique_ptr<Buffers> buffers_;
  int explained_calls_ = 2;
};

}  // namespace

std::unique_ptr<ProfiledModel> load_model(const Api& api, const std::string& folder,
                                          const RequestedSettings& settings,
                                          const std::vector<TensorSpec>& inputs,
                                          Profiler profiler) {
  return std::make_unique<LiteRtLoadedModel>(api, folder, settings, inputs, profiler);
}

std::string explain(const std::string& log, const std::string& fallback) {
  std::vector<std::string> errors = split(log, '\n');
  std::erase_if(errors, [](const std::string& line) { return !line.starts_with("ERROR: "); });
  const std::string cause = rewritten(
      join(errors, " "),
      {{R"(ERROR: (\[\S+:\d+\])?|└|\S+\.(cc|h):\d+)", ""},
       {R"(^.*Encountered unresolved custom op: (\S+?)\.( .*|$))", "it has no operator $1"},
       {"(no operator edgetpu-custom-op)$", "$1: the model is compiled for --device edgetpu"},
       {R"(^.*Didn't find op for builtin opcode '(\w+)' version '(\d+)'.*)",
        "it has no operator $1 at version $2"}});
  return cause.empty() ? fallback : cause.substr(0, 500);
}

}  // namespace infermeter::litert
