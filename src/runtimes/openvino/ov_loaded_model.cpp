#include "runtimes/openvino/ov_loaded_model.hpp"

#include <algorithm>

namespace infermeter::openvino {
namespace {

// The state is the variables that a request carries from one call to the next. The C API has
// nothing for them, so two methods of `ov::InferRequest` are called by their symbols.
class State {
 public:
  // An ov_infer_request_t holds nothing but a shared pointer to the C++ object.
  State(const Api& api, const ov_infer_request_t* request)
      : request_(reinterpret_cast<const std::shared_ptr<void>*>(request)->get()),
        query_(api.library.function<std::vector<Variable>(void*)>(
            "_ZN2ov12InferRequest11query_stateEv")),
        reset_(api.library.function<void(void*)>("_ZN2ov12InferRequest11reset_stateEv")) {}

  bool exists() const { return !query_(request_).empty(); }

  void reset() const { reset_(request_); }

 private:
  // This has the members of an `ov::VariableState`.
  struct Variable {
    std::shared_ptr<void> state;
    std::shared_ptr<void> plugin;
  };

  void* request_;
  std::vector<Variable> (*query_)(void*);
  void (*reset_)(void*);
};

using Properties = std::map<std::string, std::string>;

constexpr const char* precision_key = "INFERENCE_PRECISION_HINT";

std::string upper_case(std::string text) {
  std::ranges::transform(text, text.begin(),
                         [](unsigned char letter) { return std::toupper(letter); });
  return text;
}

const Properties precision_hints{{"fp32", "f32"}, {"fp16", "f16"}, {"bf16", "bf16"}};

// Unless asked otherwise, what is not quantised in a quantised or mixed model is held to fp32.
std::string float_precision_of(const RequestedSettings& settings) {
  return settings.float_precision.value_or(
      precision_hints.contains(settings.precision) ? settings.precision : "fp32");
}

Properties properties_for(const RequestedSettings& settings) {
  const std::string precision = float_precision_of(settings);
  if (settings.precision == "fp64")
    throw Refusal("openvino does not compute in fp64: add --precision fp32");
  if (!precision_hints.contains(precision)) throw_no_precision("openvino", settings);
  const bool is_chosen = settings.float_precision || precision_hints.contains(settings.precision);
  if (settings.device_kind() == "npu" && is_chosen && precision != "fp16")
    throw Refusal("an NPU computes in fp16, and not in {}: add --precision fp16", precision);
  Properties properties{{"PERFORMANCE_HINT", "LATENCY"}};
  if (settings.device_kind() != "npu") properties[precision_key] = precision_hints.at(precision);
  if (settings.device == "cpu") {
    properties.insert({{"INFERENCE_NUM_THREADS", std::to_string(settings.threads)},
                       {"NUM_STREAMS", "1"},
                       {"ENABLE_HYPER_THREADING", "YES"},
                       // As with the other runtimes, the scheduler places the threads.
                       {"ENABLE_CPU_PINNING", "NO"}});
  }
  for (const auto& [key, value] : settings.options) {
    if (key == precision_key || key == "INFERENCE_NUM_THREADS") {
      throw Failure("option {} is set by --precision and --threads", key);
    }
    properties[key] = value;
  }
  return properties;
}

class OpenVinoLoadedModel final : public ProfiledModel {
 public:
  OpenVinoLoadedModel(const Api& api, const std::string& cache, const RequestedSettings& settings,
                      const std::vector<TensorSpec>& inputs, bool with_graph)
      : api_(api), core_(api.make(api.core_free, api.core_create)), with_graph_(with_graph) {
    const std::string device = device_name_of(settings);
    Properties properties = properties_for(settings);
    if (!cache.empty()) properties["CACHE_DIR"] = cache;
    for (const auto& [key, value] : properties) {
      // A property that is set before the plugin is loaded fails later, and without its name.
      if (settings.options.contains(key)) require_property(device, key);
      api.check(api.core_set_property(core_.get(), device.c_str(), key.c_str(), value.c_str()));
    }
    const Owned<ov_model_t> model = read_model(api, core_.get(), settings, inputs);
    compiled_ = api.make(api.compiled_model_free, [&](ov_compiled_model_t** compiled) {
      return api.core_compile_model(core_.get(), model.get(), device.c_str(), 0, compiled);
    });
    request_ = api.make(api.infer_request_free, [&](ov_infer_request_t** request) {
      return api.compiled_model_create_infer_request(compiled_.get(), request);
    });
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      inputs_.push_back(tensor_at(api.infer_request_get_input_tensor_by_index, i));
      if (Shape shape = inputs[i].shape; settings.sizes == "open" && !shape.empty())
        api.check(api.tensor_set_shape(inputs_.back().get(), {std::ssize(shape), shape.data()}));
      effective_.inputs.push_back(spec_of(inputs[i].name, inputs_.back().get()));
      if (effective_.inputs.back() != inputs[i]) held_as_asked_ = false;
    }
    name_outputs(settings.outputs);
    read_back(settings);
    // Even a variable of fixed size may count the calls, and so decide how much the next one does.
    if (state_.emplace(api, request_.get()).exists()) effective_.state = "reset";
  }

  EffectiveSettings settings() const override { return effective_; }
  // A device that is named outright takes the whole model or fails.
  std::optional<std::vector<std::string>> cpu_nodes() override {
    return std::vector<std::string>{};
  }

  void copy_in(const std::vector<Tensor>& inputs) override {
    if (!held_as_asked_) return;  // The settings show the difference, and it is reported.
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const std::string_view bytes = inputs[i].bytes.view();
      if (!bytes.empty()) bytes.copy(api_.data_of(inputs_[i].get()), bytes.size());
      const std::vector<std::string>& strings = inputs[i].strings;
      if (!strings.empty()) std::ranges::copy(strings, api_.data_of<std::string>(inputs_[i].get()));
    }
  }

  void resize(const std::vector<TensorSpec>& inputs) override {
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (Shape shape = inputs[i].shape; !shape.empty())
        api_.check(api_.tensor_set_shape(inputs_[i].get(), {std::ssize(shape), shape.data()}));
    }
  }

  void reset_state() override { state_.value().reset(); }

  void run() override {
    ++calls_;
    results_are_current_ = false;
    try {
      api_.check(api_.infer_request_infer(request_.get()));
    } catch (const Failure& failure) {
      throw Failure("inference failed: {}", failure.what());
    }
  }

  void copy_out() override {
    if (!std::exchange(results_are_current_, true)) {
      results_.clear();
      for (HostOutput& copy : copies_) {
        results_.push_back(
            tensor_at(api_.infer_request_get_output_tensor_by_index, results_.size()));
        copy.size_for(spec_of(copy.spec.name, results_.back().get()));
      }
    }
    for (std::size_t i = 0; i < copies_.size(); ++i) {
      auto& [spec, bytes, strings] = copies_[i];
      if (spec.dtype == DType::string) {
        const auto* first = api_.data_of<std::string>(results_[i].get());
        strings.assign(first, first + element_count(spec.shape));
      } else if (!bytes.empty()) {
        bytes.assign(api_.data_of(results_[i].get()), bytes.size());
      }
    }
  }

  std::vector<Tensor> outputs() override {
    copy_out();
    return tensors_of(copies_);
  }

  std::unique_ptr<Decoder> decoder(const GenerationPlan& plan) override {
    const Row known = split(property("SUPPORTED_PROPERTIES"), ' ');
    for (const char* key : {"KV_CACHE_PRECISION", "DYNAMIC_QUANTIZATION_GROUP_SIZE"}) {
      if (has(known, key)) effective_.others[key] = property(key);
    }
    return make_decoder(api_, {*this, request_.get(), compiled_.get()}, plan);
  }

  void start_profile() override { before_profile_ = read_counters(api_, request_.get(), calls_); }

  KernelProfile take_profile() override {
    KernelProfile profile =
        profile_between(before_profile_, read_counters(api_, request_.get(), calls_));
    if (with_graph_) profile.graph = runtime_graph(api_, compiled_.get());
    return profile;
  }

 private:
  void require_property(const std::string& device, const std::string& key) const {
    const std::vector<std::string> known = split(api_.text([&](char** value) {
      return api_.core_get_property(core_.get(), device.c_str(), "SUPPORTED_PROPERTIES", value);
    }),
                                                 ' ');
    // Every device takes these two, and lists neither.
    if (!has(known, key) && !has({"CACHE_DIR", "LP_TRANSFORMS_MODE"}, key))
      throw_no_option("openvino", key, known);
  }

  void name_outputs(const std::vector<std::string>& names) {
    std::size_t count = 0;
    api_.check(api_.compiled_model_outputs_size(compiled_.get(), &count));
    if (count != names.size())
      throw Failure("it finds {} outputs, and the file has {}", count, names.size());
    for (const std::string& name : names) copies_.push_back({{name}});
  }

  std::string property(const std::string& key) const {
    return api_.text([&](char** value) {
      return api_.compiled_model_get_property(compiled_.get(), key.c_str(), value);
    });
  }

  // OpenVINO lowers a count that it cannot meet, such as more streams than threads, in silence.
  void require_counts_in_effect(const RequestedSettings& settings) const {
    for (const auto& [key, value] : settings.options) {
      if (parse_integer(value) <= 0 || !has(split(property("SUPPORTED_PROPERTIES"), ' '), key))
        continue;
      const std::optional<std::int64_t> actual = parse_integer(property(key));
      if (actual && actual != parse_integer(value))
        throw Refusal("openvino uses {}={}, although {} was requested", key, *actual, value);
    }
  }

  void read_back(const RequestedSettings& settings) {
    require_counts_in_effect(settings);
    const std::string used = lower_case(property("EXECUTION_DEVICES"));
    effective_.device = used.starts_with(settings.device_kind()) ? settings.device : used;
    effective_.run_moves_inputs = effective_.run_moves_outputs = settings.device != "cpu";
    if (settings.device == "cpu") effective_.threads = std::stoi(property("INFERENCE_NUM_THREADS"));
    const bool is_float = precision_hints.contains(settings.precision);
    if ((!is_float && !settings.float_precision) || settings.device_kind() == "npu") return;
    const std::string type = property(precision_key);
    const std::string precision = type.starts_with("f") ? "fp" + type.substr(1) : type;
    if (precision != float_precision_of(settings)) {
      throw Refusal(
          "openvino computes in {0} on this {1}, and not in {2}: add --precision {0} to measure "
          "that",
          precision, settings.device, float_precision_of(settings));
    }
    if (is_float) effective_.precision = precision;
  }

  template <typename Get>
  Owned<ov_tensor_t> tensor_at(Get get, std::size_t index) const {
    return api_.tensor_at(get, request_.get(), index);
  }

  TensorSpec spec_of(const std::string& name, const ov_tensor_t* tensor) const {
    TensorSpec spec{name, api_.dtype_of(tensor)};
    if (spec.dtype == DType::unknown)
      throw Failure("'{}' is of a type that cannot be exchanged with it", name);
    spec.shape = api_.shape_of(tensor);
    return spec;
  }

  const Api& api_;
  Owned<ov_core_t> core_;
  bool with_graph_;
  Owned<ov_compiled_model_t> compiled_{nullptr, nullptr};
  Owned<ov_infer_request_t> request_{nullptr, nullptr};
  std::optional<State> state_;
  std::vector<Owned<ov_tensor_t>> inputs_;
  std::vector<Owned<ov_tensor_t>> results_;
  std::vector<HostOutput> copies_;
  EffectiveSettings effective_;
  std::int64_t calls_ = 0;
  Counters before_profile_;
  bool held_as_asked_ = true;
  bool results_are_current_ = false;
};

}  // namespace

std::string device_name_of(const RequestedSettings& settings) {
  const std::string kind = upper_case(settings.device_kind());
  return settings.device_index() == 0 ? kind : fmt::format("{}.{}", kind, settings.device_index());
}

std::unique_ptr<ProfiledModel> load_model(const Api& api, const std::string& cache,
                                          const RequestedSettings& settings,
                                          const std::vector<TensorSpec>& inputs, bool with_graph) {
  return std::make_unique<OpenVinoLoadedModel>(api, cache, settings, inputs, with_graph);
}

}  // namespace infermeter::openvino
