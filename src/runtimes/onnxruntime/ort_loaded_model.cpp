#include "runtimes/onnxruntime/ort_loaded_model.hpp"

#include "runtimes/support.hpp"

namespace infermeter::ort {
namespace {

bool is_tensor(const Ort::Value& value) {
  return value != nullptr && value.HasValue() && value.IsTensor();
}

// Pinned memory belongs to a device, and lies on the host.
// From 1.24 on, a session tells where its nodes run and its tensors lie.
bool tells_placement() { return Ort::GetApi().Session_GetEpGraphAssignmentInfo != nullptr; }

bool is_device_memory(const Ort::ConstMemoryInfo& place) {
  return place != nullptr && place.GetDeviceType() != OrtMemoryInfoDeviceType_CPU &&
         (!tells_placement() || place.GetDeviceMemoryType() == OrtDeviceMemoryType_DEFAULT);
}

bool is_on_device(const Ort::Value& value) {
  return is_tensor(value) && is_device_memory(value.GetTensorMemoryInfo());
}

TensorSpec spec_of(const std::string& name, const Ort::Value& value) {
  if (!is_tensor(value)) return {.name = name};
  const auto info = value.GetTensorTypeAndShapeInfo();
  return {name, dtype_numbered(info.GetElementType()), info.GetShape()};
}

void copy_strings(const TensorSpec& spec, const Ort::Value& value, std::vector<std::string>& host) {
  host.resize(element_count(spec.shape));
  for (std::size_t i = 0; i < host.size(); ++i) {
    host[i].resize(value.GetStringTensorElementLength(i));
    value.GetStringTensorElement(host[i].size(), i, host[i].data());
  }
}

// Fills a tensor on the host with the values of `source` from the element `first` on.
void fill_from(Ort::Value& value, const Tensor& source, std::size_t first, std::size_t count) {
  const DType dtype = source.spec.dtype;
  if (count == 0) return;
  if (dtype != DType::string) {
    const auto bytes_of = [&](std::size_t elements) {
      return byte_size(dtype, {static_cast<std::int64_t>(elements)});
    };
    source.bytes.view().copy(value.GetTensorMutableData<char>(), bytes_of(count), bytes_of(first));
    return;
  }
  for (std::size_t at = 0; at < count; ++at) {
    const std::string& text = source.strings.at(first + at);
    text.copy(value.GetResizedStringTensorElementBuffer(at, text.size()), text.size());
  }
}

Ort::Value make_sequence(const Tensor& source) {
  std::vector<Ort::Value> tensors;
  std::size_t first = 0;
  for (const Shape& shape : source.spec.sequence.value()) {
    tensors.push_back(make_tensor(Ort::AllocatorWithDefaultOptions(), source.spec.dtype, shape));
    fill_from(tensors.back(), source, first, element_count(shape));
    first += element_count(shape);
  }
  return Ort::Value::CreateSequence(tensors);
}

class OrtLoadedModel final : public ProfiledModel {
 public:
  OrtLoadedModel(const Ort::Env& env, const std::string& library,
                 std::unique_ptr<Accelerator> accelerator, const RequestedSettings& settings,
                 const std::vector<TensorSpec>& inputs, Profiling profiling)
      : accelerator_(std::move(accelerator)) {
    const int threads_before = threads_in_process();
    ProviderOptions of_provider;
    Ort::SessionOptions options = make_session_options(
        settings, library, accelerator_ ? &of_provider : nullptr, effective_.warnings);
    if (accelerator_) {
      if (tells_placement()) options.AddConfigEntry("session.record_ep_graph_assignment_info", "1");
      accelerator_->append_to(options, of_provider, inputs, effective_.warnings);
    }
    if (profiling != Profiling::off) profiler_.emplace(options, profiling == Profiling::with_graph);
    session_ = Ort::Session(env, settings.model_path.c_str(), options);
    if (profiler_) profiler_->take_files();
    output_names_ = session_.GetOutputNames();
    if (accelerator_ && tells_placement()) {
      read_assignment(settings);
      find_device_memory();
    } else if (accelerator_) {
      keep_tensors_on_cuda(settings, inputs);
      whole_on_device_ = [&env, path = settings.model_path,
                          strict = std::make_shared<Ort::SessionOptions>(options.Clone())] {
        strict->AddConfigEntry("session.disable_cpu_ep_fallback", "1");
        const Ort::Session trial(env, path.c_str(), *strict);
      };
    } else {
      // There is no call that tells the pool's size. The calling thread works too.
      effective_.threads = threads_in_process() - threads_before + 1;
      note_cpu_precision(settings);
    }
    effective_.device = settings.device;
    bind(inputs);
  }

  ~OrtLoadedModel() override {
    if (accelerator_) accelerator_->release();
  }

  EffectiveSettings settings() const override { return effective_; }
  std::optional<std::vector<std::string>> cpu_nodes() override try {
    if (whole_on_device_) whole_on_device_();
    return cpu_nodes_;
  } catch (const Ort::Exception&) {
    return std::nullopt;
  }

  void copy_in(const std::vector<Tensor>& inputs) override {
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const std::string_view bytes = inputs[i].bytes.view();
      if (inputs[i].spec.sequence) {
        inputs_[i] = make_sequence(inputs[i]);
        binding_.BindInput(inputs[i].spec.name.c_str(), inputs_[i]);
      } else if (!bytes.empty() && accelerator_ && is_on_device(inputs_[i])) {
        accelerator_->upload(bytes, inputs_[i]);
      } else {
        fill_from(inputs_[i], inputs[i], 0, element_count(inputs[i].spec.shape));
      }
    }
    if (accelerator_) accelerator_->wait(device_allocator_);
  }

  void resize(const std::vector<TensorSpec>& inputs) override {
    inputs_.clear();
    effective_.inputs.clear();
    has_run_ = false;
    bind(inputs);
  }

  void run() override {
    if (!reuse_outputs_) release_outputs();
    OrtStatus* failed = run_once(binding_);
    if (failed != nullptr && reuse_outputs_ && has_run_) {
      // An output changed its shape, or differs from its declaration, so it is no longer reused.
      Ort::GetApi().ReleaseStatus(failed);
      reuse_outputs_ = false;
      release_outputs();
      failed = run_once(binding_);
    }
    finish_run(failed);
    has_run_ = true;
    copies_are_current_ = false;
  }

  std::vector<Tensor> outputs() override {
    copy_out();
    return tensors_of(copies_);
  }

  void copy_out() override {
    if (!copies_are_current_) locate_outputs();
    for (std::size_t i = 0; i < copies_.size(); ++i) {
      auto& [spec, bytes, strings] = copies_[i];
      if (spec.dtype == DType::string) copy_strings(spec, results_[i], strings);
      if (bytes.empty()) continue;
      if (accelerator_ && is_on_device(results_[i])) {
        accelerator_->download(results_[i], bytes);
      } else {
        bytes.assign(results_[i].GetTensorMutableData<char>(), bytes.size());
      }
    }
  }

  std::unique_ptr<Decoder> decoder(const GenerationPlan& plan) override {
    return make_decoder({session_, std::bind_front(&OrtLoadedModel::allocator_for, this),
                         [this](Ort::IoBinding& binding) { finish_run(run_once(binding)); }},
                        plan);
  }

  void start_profile() override { calls_before_profile_ = calls_; }
  KernelProfile take_profile() override {
    return profiler_.value().finish(session_, calls_before_profile_);
  }

 private:
  void read_assignment(const RequestedSettings& settings) {
    std::map<std::string, std::vector<std::string>> nodes;
    for (const auto& part : session_.GetEpGraphAssignmentInfo()) {
      for (const auto& node : part.GetNodes()) {
        nodes[part.GetEpName()].push_back(
            fmt::format("{} '{}'", node.GetOperatorType(), node.GetName()));
      }
    }
    if (nodes.erase(accelerator_->provider_name()) == 0) {
      throw Failure("device '{}' takes no node of this model", settings.device);
    }
    cpu_nodes_ = nodes["CPUExecutionProvider"];
    nodes.erase("CPUExecutionProvider");
    for (const auto& [provider, others] : nodes) {
      warn(effective_.warnings, "other_provider",
           "{} nodes, such as {}, were left to the {}. Replace them to "
           "run the model as one engine.",
           others.size(), others.front(), provider);
    }
  }

  // A tensor lives where its operator runs, so that no call has to move it.
  void find_device_memory() {
    const auto any_on_host = [&](const std::vector<std::string>& names, const auto& places) {
      const std::size_t before = on_device_.size();
      for (std::size_t i = 0; i < names.size(); ++i) {
        if (!is_device_memory(places[i])) continue;
        on_device_.push_back(names[i]);
        if (device_allocator_ == nullptr) device_allocator_ = Ort::Allocator(session_, places[i]);
      }
      return on_device_.size() - before < names.size();
    };
    effective_.run_moves_inputs =
        any_on_host(session_.GetInputNames(), session_.GetMemoryInfoForInputs());
    effective_.run_moves_outputs = any_on_host(output_names_, session_.GetMemoryInfoForOutputs());
  }

  // An older release copies a tensor within each call if its operator runs on the CPU.
  void keep_tensors_on_cuda(const RequestedSettings& settings,
                            const std::vector<TensorSpec>& inputs) {
    const Ort::MemoryInfo cuda("Cuda", OrtArenaAllocator, settings.device_index(),
                               OrtMemTypeDefault);
    device_allocator_ = Ort::Allocator(session_, cuda);
    for (const TensorSpec& input : inputs) {
      if (!input.sequence && input.dtype != DType::string) on_device_.push_back(input.name);
    }
    for (std::size_t i = 0; i < output_names_.size(); ++i) {
      const Ort::TypeInfo type = session_.GetOutputTypeInfo(i);
      if (type.GetONNXType() == ONNX_TYPE_TENSOR &&
          type.GetTensorTypeAndShapeInfo().GetElementType() != ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING)
        on_device_.push_back(output_names_[i]);
    }
  }

  void bind(const std::vector<TensorSpec>& inputs) {
    binding_ = Ort::IoBinding(session_);
    for (const TensorSpec& spec : inputs) {
      // A sequence has no buffer to write into, so `copy_in` makes it anew.
      if (spec.sequence) {
        inputs_.emplace_back(nullptr);
        effective_.inputs.push_back(spec);
        continue;
      }
      inputs_.push_back(make_tensor(allocator_for(spec.name), spec.dtype, spec.shape));
      binding_.BindInput(spec.name.c_str(), inputs_.back());
      effective_.inputs.push_back(spec_of(spec.name, inputs_.back()));
    }
    for (std::size_t i = 0; i < output_names_.size(); ++i) {
      // A sequence that is written again would grow instead of being replaced.
      if (session_.GetOutputTypeInfo(i).GetONNXType() != ONNX_TYPE_TENSOR) reuse_outputs_ = false;
    }
    release_outputs();
  }

  OrtAllocator* allocator_for(const std::string& tensor) {
    if (has(on_device_, tensor)) return device_allocator_;
    return Ort::AllocatorWithDefaultOptions();
  }

  OrtStatus* run_once(Ort::IoBinding& binding) {
    ++calls_;
    return Ort::GetApi().RunWithBinding(session_, run_options_, binding);
  }

  void finish_run(OrtStatus* failed) {
    if (failed != nullptr)
      throw Failure("inference failed: {}", explain(Ort::Status(failed).GetErrorMessage()));
    if (accelerator_) accelerator_->wait(device_allocator_);
  }

  // The next run allocates its outputs, and the binding keeps them for the runs after it.
  void release_outputs() {
    for (const std::string& name : output_names_) {
      binding_.BindOutput(name.c_str(), has(on_device_, name) ? device_allocator_.GetInfo()
                                                              : host_memory_.GetConst());
    }
  }

  void locate_outputs() {
    results_ = binding_.GetOutputValues();
    const std::vector<std::string> names = binding_.GetOutputNames();
    copies_.resize(results_.size());
    for (std::size_t i = 0; i < results_.size(); ++i)
      copies_[i].size_for(spec_of(names[i], results_[i]));
    copies_are_current_ = true;
  }

  // The CPU provider computes fp32 as fp32. Of any other type it promises nothing.
  void note_cpu_precision(const RequestedSettings& settings) {
    std::string precision = settings.float_precision.value_or(settings.model_precision);
    if (precision == "mixed" && !settings.is_quantised) precision = "fp16";
    if (settings.model_precision == "fp32") effective_.precision = precision;
    if (precision == "fp16" || precision == "bf16") {
      warn(effective_.warnings, "precision_widened",
           "The model has {0} operators, but ONNX Runtime's CPU provider widens to fp32 every "
           "operator that lacks a {0} kernel, which on x86 is nearly all. Compare "
           "with the fp32 model before choosing this one for a CPU.",
           precision);
    }
  }

  std::unique_ptr<Accelerator> accelerator_;
  EffectiveSettings effective_;
  std::vector<std::string> cpu_nodes_;
  // An older release tells only this much: it throws if it needs the CPU for any node.
  std::function<void()> whole_on_device_;
  Ort::Session session_{nullptr};
  Ort::RunOptions run_options_;
  Ort::MemoryInfo host_memory_ = Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault);
  Ort::Allocator device_allocator_{nullptr};
  std::vector<std::string> on_device_;  // These inputs and outputs lie on the device.
  std::vector<Ort::Value> inputs_;
  Ort::IoBinding binding_{nullptr};
  std::vector<std::string> output_names_;
  std::vector<Ort::Value> results_;
  std::vector<HostOutput> copies_;
  std::optional<Profiler> profiler_;
  std::int64_t calls_ = 0;
  std::int64_t calls_before_profile_ = 0;
  bool reuse_outputs_ = true;
  bool has_run_ = false;
  bool copies_are_current_ = false;
};

}  // namespace

Ort::Value make_tensor(OrtAllocator* allocator, DType dtype, const Shape& shape) {
  return Ort::Value::CreateTensor(allocator, shape.data(), shape.size(),
                                  static_cast<ONNXTensorElementDataType>(dtype));
}

std::unique_ptr<ProfiledModel> load_model(const Ort::Env& env, const std::string& library,
                                          std::unique_ptr<Accelerator> accelerator,
                                          const RequestedSettings& settings,
                                          const std::vector<TensorSpec>& inputs,
                                          Profiling profiling) {
  return std::make_unique<OrtLoadedModel>(env, library, std::move(accelerator), settings, inputs,
                                          profiling);
}

}  // namespace infermeter::ort
