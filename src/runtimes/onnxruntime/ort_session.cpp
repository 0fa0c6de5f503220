#include "runtimes/onnxruntime/ort_session.hpp"

#include <filesystem>

#include "base/error.hpp"
#include "runtimes/onnxruntime/ort_errors.hpp"
#include "runtimes/onnxruntime/ort_options.hpp"

namespace infermeter::ort {
namespace {

int threads_in_process() {
  return static_cast<int>(
      std::distance(std::filesystem::directory_iterator("/proc/self/task"), {}));
}

bool is_tensor(const Ort::Value& value) {
  return value != nullptr && value.HasValue() && value.IsTensor();
}

TensorSpec spec_of(const std::string& name, const Ort::Value& value) {
  if (!is_tensor(value)) return {.name = name};
  const auto info = value.GetTensorTypeAndShapeInfo();
  return {name, dtype_numbered(info.GetElementType()), info.GetShape()};
}

std::string_view bytes_of(const TensorSpec& spec, Ort::Value& value) {
  const auto size = static_cast<std::size_t>(byte_size(spec.dtype, spec.shape));
  if (size == 0) return "";
  return {value.GetTensorMutableData<char>(), size};
}

void copy_strings(const TensorSpec& spec, const Ort::Value& value, std::vector<std::string>& host) {
  host.resize(element_count(spec.shape));
  for (std::size_t i = 0; i < host.size(); ++i) {
    host[i].resize(value.GetStringTensorElementLength(i));
    value.GetStringTensorElement(host[i].size(), i, host[i].data());
  }
}

class OrtSession final : public Session {
 public:
  OrtSession(const Ort::Env& env, const RequestedSettings& settings,
             const std::vector<TensorSpec>& inputs) {
    const int threads_before = threads_in_process();
    session_ = Ort::Session(env, settings.model_path.c_str(),
                            make_session_options(settings, effective_.warnings));
    // There is no call that tells the pool's size. The calling thread works too.
    effective_.threads = threads_in_process() - threads_before + 1;
    effective_.device = "cpu";
    note_precision(settings.model_precision);

    binding_ = Ort::IoBinding(session_);
    const Ort::AllocatorWithDefaultOptions allocator;
    for (const TensorSpec& spec : inputs) {
      inputs_.push_back(
          Ort::Value::CreateTensor(allocator, spec.shape.data(), spec.shape.size(),
                                   static_cast<ONNXTensorElementDataType>(spec.dtype)));
      binding_.BindInput(spec.name.c_str(), inputs_.back());
      effective_.inputs.push_back(spec_of(spec.name, inputs_.back()));
    }
    output_names_ = session_.GetOutputNames();
    for (std::size_t i = 0; i < output_names_.size(); ++i) {
      // A sequence that is written again would grow instead of being replaced.
      if (session_.GetOutputTypeInfo(i).GetONNXType() != ONNX_TYPE_TENSOR) reuse_outputs_ = false;
    }
    release_outputs();
  }

  EffectiveSettings settings() const override { return effective_; }

  void copy_in(const std::vector<Tensor>& inputs) override {
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const std::string_view bytes = inputs[i].bytes.view();
      if (!bytes.empty()) bytes.copy(inputs_[i].GetTensorMutableData<char>(), bytes.size());
      for (std::size_t at = 0; at < inputs[i].strings.size(); ++at) {
        const std::string& text = inputs[i].strings[at];
        text.copy(inputs_[i].GetResizedStringTensorElementBuffer(at, text.size()), text.size());
      }
    }
  }

  void run() override {
    if (!reuse_outputs_) release_outputs();
    OrtStatus* failed = run_once();
    if (failed != nullptr && reuse_outputs_ && has_run_) {
      // An output changed its shape, or differs from its declaration: stop writing in place.
      Ort::GetApi().ReleaseStatus(failed);
      reuse_outputs_ = false;
      release_outputs();
      failed = run_once();
    }
    if (failed != nullptr) {
      throw Failure("inference failed: {}", explain(Ort::Status(failed).GetErrorMessage()));
    }
    has_run_ = true;
    copies_are_current_ = false;
  }

  std::vector<Tensor> outputs() override {
    copy_out();
    std::vector<Tensor> tensors;
    for (const OutputCopy& copy : copies_) {
      tensors.push_back({copy.spec, Blob(copy.bytes), copy.strings});
    }
    return tensors;
  }

  void copy_out() override {
    if (!copies_are_current_) locate_outputs();
    for (OutputCopy& copy : copies_) {
      copy.bytes.assign(copy.source);
      if (copy.spec.dtype == DType::string) copy_strings(copy.spec, copy.value, copy.strings);
    }
  }

 private:
  struct OutputCopy {
    Ort::Value value{nullptr};
    TensorSpec spec;
    std::string_view source;
    std::string bytes;
    std::vector<std::string> strings;
  };

  OrtStatus* run_once() { return Ort::GetApi().RunWithBinding(session_, run_options_, binding_); }

  // The next run allocates its outputs, and the binding keeps them for the runs after it.
  void release_outputs() {
    for (const std::string& name : output_names_) binding_.BindOutput(name.c_str(), host_memory_);
  }

  void locate_outputs() {
    std::vector<Ort::Value> values = binding_.GetOutputValues();
    const std::vector<std::string> names = binding_.GetOutputNames();
    copies_.resize(values.size());
    for (std::size_t i = 0; i < values.size(); ++i) {
      copies_[i].spec = spec_of(names[i], values[i]);
      copies_[i].source = bytes_of(copies_[i].spec, values[i]);
      copies_[i].value = std::move(values[i]);
    }
    copies_are_current_ = true;
  }

  // The CPU provider computes fp32 as fp32. Of any other type it promises nothing.
  void note_precision(const std::string& precision) {
    if (precision == "fp32") effective_.precision = precision;
    if (precision == "fp16" || precision == "bf16") {
      effective_.warnings.push_back(
          {"precision_widened",
           fmt::format("The file is {0}, but ONNX Runtime's CPU provider widens to fp32 every "
                       "operator that lacks a {0} kernel, which on x86 is nearly all. Compare "
                       "with the fp32 model before choosing this one for a CPU.",
                       precision)});
    }
  }

  EffectiveSettings effective_;
  Ort::Session session_{nullptr};
  Ort::RunOptions run_options_;
  Ort::MemoryInfo host_memory_ = Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault);
  std::vector<Ort::Value> inputs_;
  Ort::IoBinding binding_{nullptr};
  std::vector<std::string> output_names_;
  std::vector<OutputCopy> copies_;
  bool reuse_outputs_ = true;
  bool has_run_ = false;
  bool copies_are_current_ = false;
};

}  // namespace

std::unique_ptr<Session> open_session(const Ort::Env& env, const RequestedSettings& settings,
                                      const std::vector<TensorSpec>& inputs) {
  return std::make_unique<OrtSession>(env, settings, inputs);
}

}  // namespace infermeter::ort
