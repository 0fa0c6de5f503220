#include "runtimes/litert/litert_session.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <set>

#include "runtimes/litert/litert_delegate.hpp"
#include "runtimes/litert/litert_model.hpp"
#include "runtimes/litert/litert_options.hpp"
#include "runtimes/litert/litert_profiler.hpp"

namespace infermeter::litert {
namespace {

DType dtype_of(int element_type) {
  using enum DType;
  constexpr std::array types{unknown, float32,   int32,  uint8,   int64,   string,     boolean,
                             int16,   complex64, int8,   float16, float64, complex128, uint64,
                             unknown, unknown,   uint32, uint16,  int4,    bfloat16};
  return element_type < std::ssize(types) ? types.at(element_type) : unknown;
}

Shape shape_of(const Layout& layout) {
  return {layout.dimensions.begin(), layout.dimensions.begin() + layout.rank};
}

// An input or output of the first signature.
struct Edge {
  TensorSpec spec;
  TensorType type{};
  Owned buffer{nullptr, nullptr};
};

class LiteRtSession final : public ProfiledSession {
 public:
  LiteRtSession(const Api& api, std::string folder, const RequestedSettings& settings,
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
    model_ = std::make_unique<LoadedModel>(api, environment_.get(), settings.model_path);
    compiled_ = api.own("CompiledModel",
                        api.compile.get(environment_.get(), model_->handle(), options_.get()));
    // XNNPACK starts its pool at once, and the other kernels theirs when they need it.
    const bool has_pool = !settings.options.contains("kernel_mode") || settings.threads == 1;
    if (cpu && has_pool) effective_.threads = threads_in_process() - threads_before + 1;
    if (cpu) effective_.device = "cpu";
    if (cpu && settings.precision == "fp32") effective_.precision = "fp32";
    add_warnings(gpu);

    Handle signature = api.signature.get(model_->handle(), 0);
    inputs_ = edges_of(signature, api.input_count, api.input_tensor);
    outputs_ = edges_of(signature, api.output_count, api.output_tensor);
    resize(inputs);
    allocate();
    if (gpu) find_device_memory();
    for (const TensorSpec& input : inputs) input_order_.push_back(position_of(input.name, inputs_));
    for (const std::string& name : settings.outputs)
      output_order_.push_back(position_of(name, outputs_));
    for (const std::size_t position : output_order_) copies_.push_back({outputs_[position].spec});
  }

  EffectiveSettings settings() const override { return effective_; }

  void copy_in(const std::vector<Tensor>& inputs) override {
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const std::string_view bytes = inputs[i].bytes.view();
      with_memory(inputs_[input_order_[i]], lock_to_write,
                  [&](char* memory) { bytes.copy(memory, bytes.size()); });
    }
    // A write is only queued. Reading a value back has to wait for that queue.
    if (fence_.buffer) with_memory(fence_, lock_to_read, [](char* /*memory*/) {});
  }

  void run() override {
    shapes_are_current_ = false;
    // Only the first calls are likely to fail, and they are not among the samples.
    if (explained_calls_ == 0) return invoke();
    --explained_calls_;
    const CapturedLog log;
    try {
      invoke();
    } catch (const Failure& failure) {
      throw Failure("inference failed: {}", explain(log.text(), failure.what()));
    }
  }

  void copy_out() override {
    if (!model_->copied_outputs().empty() && !std::exchange(shapes_are_current_, true))
      read_output_shapes();
    for (std::size_t i = 0; i < copies_.size(); ++i) {
      std::string& bytes = copies_[i].bytes;
      bytes.resize(byte_size(copies_[i].spec.dtype, copies_[i].spec.shape));
      with_memory(outputs_[output_order_[i]], lock_to_read,
                  [&](char* memory) { bytes.assign(memory, bytes.size()); });
    }
  }

  std::vector<Tensor> outputs() override {
    copy_out();
    return tensors_of(copies_);
  }

  // LiteRT tells how many nodes it left, and only its profiler tells which.
  std::optional<std::vector<std::string>> cpu_nodes() override {
    LiteRtSession traced(api_, folder_, settings_, effective_.inputs, Profiler::tracing);
    if (api_.is_fully_delegated.get<bool>(traced.compiled_.get()))
      return std::vector<std::string>{};
    std::vector<Tensor> inputs;
    for (const Edge& input : inputs_) {
      with_memory(input, lock_to_read, [&](char* memory) {
        inputs.push_back(
            {input.spec, Blob({memory, memory + byte_size(input.spec.dtype, input.spec.shape)})});
      });
    }
    traced.copy_in(inputs);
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
  using Count = Call<Handle, std::size_t*>;
  using TensorAt = Call<Handle, std::size_t, Handle*>;

  std::vector<Edge> edges_of(Handle signature, const Count& count,
                             const TensorAt& tensor_at) const {
    std::vector<Edge> edges(count.get<std::size_t>(signature));
    for (std::size_t i = 0; i < edges.size(); ++i) {
      Handle tensor = tensor_at.get(signature, i);
      Edge& edge = edges[i];
      edge.type = api_.tensor_type.get<TensorType>(tensor);
      edge.spec = {api_.tensor_name.get<const char*>(tensor), dtype_of(edge.type.element_type)};
      if (bits_per_element(edge.spec.dtype) == 0) {
        throw Failure("'{}' is of type {}, which cannot be exchanged with it", edge.spec.name,
                      dtype_name(edge.spec.dtype));
      }
    }
    return edges;
  }

  static std::size_t position_of(const std::string& name, const std::vector<Edge>& edges) {
    const auto edge =
        std::ranges::find(edges, name, [](const Edge& each) { return each.spec.name; });
    if (edge == edges.end()) throw Failure("its first signature has no tensor '{}'", name);
    return edge - edges.begin();
  }

  void resize(const std::vector<TensorSpec>& inputs) {
    for (const TensorSpec& input : inputs) {
      const std::size_t position = position_of(input.name, inputs_);
      if (shape_of(api_.input_layout.get<Layout>(compiled_.get(), 0, position)) == input.shape)
        continue;
      if (settings_.device != "cpu") {
        throw Failure(
            "its accelerator compiles for the shapes that the file has, and cannot resize '{}'",
            input.name);
      }
      const std::vector<int> sizes(input.shape.begin(), input.shape.end());
      api_.resize(compiled_.get(), 0, position, sizes.data(), sizes.size());
    }
  }

  void allocate() {
    std::vector<Layout> layouts(outputs_.size());
    api_.output_layouts(compiled_.get(), 0, layouts.size(), layouts.data(), true);
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      input_buffers_.push_back(allocate(inputs_[i],
                                        api_.input_layout.get<Layout>(compiled_.get(), 0, i),
                                        api_.input_needs.get(compiled_.get(), 0, i)));
      effective_.inputs.push_back(inputs_[i].spec);
    }
    for (std::size_t i = 0; i < outputs_.size(); ++i) {
      output_buffers_.push_back(
          allocate(outputs_[i], layouts[i], api_.output_needs.get(compiled_.get(), 0, i)));
    }
  }

  void find_device_memory() {
    const auto is_on_host = [&](Handle buffer) {
      return api_.buffer_type.get<int>(buffer) == host_memory;
    };
    effective_.run_moves_inputs = std::ranges::any_of(input_buffers_, is_on_host);
    effective_.run_moves_outputs = std::ranges::any_of(output_buffers_, is_on_host);
    if (effective_.run_moves_inputs || inputs_.empty()) return;
    fence_.type = {1, {.rank = 1, .dimensions = {4}}};
    fence_.buffer = api_.own(
        "TensorBuffer", api_.create_sized_buffer.get(environment_.get(),
                                                     api_.buffer_type.get<int>(input_buffers_[0]),
                                                     &fence_.type, 4 * sizeof(float)));
  }

  Handle allocate(Edge& edge, const Layout& layout, Handle needs) {
    edge.type.layout = layout;
    edge.spec.shape = shape_of(layout);
    // Its size is not known yet. Memory that stays untouched costs nothing, and LiteRT would clear
    // its own.
    constexpr std::size_t room = 1U << 30U;
    edge.buffer = api_.own(
        "TensorBuffer",
        has(model_->copied_outputs(), edge.spec.name)
            ? api_.wrap_memory.get(&edge.type, std::aligned_alloc(64, room), room, std::free)
            : api_.create_buffer.get(environment_.get(), &edge.type, needs));
    if (api_.packed_size.get<std::size_t>(edge.buffer.get()) <
        static_cast<std::size_t>(byte_size(edge.spec.dtype, edge.spec.shape))) {
      throw Failure("its buffer for '{}' is too small", edge.spec.name);
    }
    return edge.buffer.get();
  }

  void read_output_shapes() {
    std::vector<Layout> layouts(outputs_.size());
    api_.output_layouts(compiled_.get(), 0, layouts.size(), layouts.data(), false);
    for (std::size_t i = 0; i < copies_.size(); ++i)
      copies_[i].spec.shape = shape_of(layouts[output_order_[i]]);
  }

  void add_warnings(bool gpu) {
    if (!model_->copied_outputs().empty()) {
      effective_.warnings.push_back(
          {"outputs_copied",
           fmt::format(
               "The latency includes a copy of {}, which LiteRT sizes while it runs and cannot "
               "hand over otherwise. Export the model with fixed shapes to avoid it.",
               join(model_->copied_outputs()))});
    }
    if (gpu && !settings_.precision.starts_with("fp")) {
      effective_.warnings.push_back(
          {"precision_widened",
           "LiteRT's GPU accelerator computes a quantised model in fp32. Compare with the float "
           "model before choosing this one for a GPU."});
    }
  }

  template <typename Use>
  void with_memory(const Edge& edge, int mode, Use use) {
    void* memory = nullptr;
    api_.lock(edge.buffer.get(), &memory, mode);
    use(static_cast<char*>(memory));
    api_.unlock(edge.buffer.get());
  }

  void invoke() {
    api_.run(compiled_.get(), 0, input_buffers_.size(), input_buffers_.data(),
             output_buffers_.size(), output_buffers_.data());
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
  std::unique_ptr<LoadedModel> model_;
  Owned options_{nullptr, nullptr};
  Owned compiled_{nullptr, nullptr};
  std::vector<Edge> inputs_;
  std::vector<Edge> outputs_;
  Edge fence_;
  std::vector<Handle> input_buffers_;
  std::vector<Handle> output_buffers_;
  std::vector<std::size_t> input_order_;  // Positions among the edges, in the caller's order.
  std::vector<std::size_t> output_order_;
  std::vector<HostOutput> copies_;
  int explained_calls_ = 2;
  bool shapes_are_current_ = false;
};

}  // namespace

std::unique_ptr<ProfiledSession> open_session(const Api& api, const std::string& folder,
                                              const RequestedSettings& settings,
                                              const std::vector<TensorSpec>& inputs,
                                              Profiler profiler) {
  return std::make_unique<LiteRtSession>(api, folder, settings, inputs, profiler);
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
