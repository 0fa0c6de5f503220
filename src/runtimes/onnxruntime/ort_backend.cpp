#include <cstddef>
#include <cstdlib>
#include <cstring>

#include <onnxruntime_cxx_api.h>

#include "runtimes/compile_cache.hpp"
#include "runtimes/onnxruntime/ort_loaded_model.hpp"
#include "runtimes/support.hpp"

namespace infermeter::ort {
namespace {

// The API only grows, so asking for an old one admits old libraries.
constexpr int cpu_api_version = 20;

// Makes the library's API the one that the C++ wrappers call.
const OrtApiBase& open_library(const std::string& path) {
  // Newer builds upload usage events from a thread of their own, which would also add noise.
  setenv("ORT_DISABLE_TELEMETRY", "1", 1);
  const OrtApiBase& base =
      *SharedLibrary(path).function<decltype(OrtGetApiBase)>("OrtGetApiBase")();
  const OrtApi* api = base.GetApi(cpu_api_version);
  if (api == nullptr) {
    throw Failure("ONNX Runtime {} is too old: 1.{} or newer is needed", base.GetVersionString(),
                  cpu_api_version);
  }
  // The newer functions stay null, so that calling one fails every test, and not only on old
  // libraries.
  static OrtApi old_functions{};
  std::memcpy(&old_functions, api,
              offsetof(OrtApi, SetEpDynamicOptions) + sizeof api->SetEpDynamicOptions);
  Ort::InitApi(&old_functions);
  return base;
}

class OrtBackend final : public ProfilingBackend {
 public:
  // Warnings stay off: some would be formatted on every timed call.
  explicit OrtBackend(const std::string& library)
      : library_(library), base_(open_library(library)), env_(ORT_LOGGING_LEVEL_ERROR, "") {
    env_.DisableTelemetryEvents();
  }

  RuntimeBuild describe() const override {
    return {base_.GetVersionString(), library_, Ort::GetBuildInfoString()};
  }

  std::vector<std::string> devices() override {
    std::vector<std::string> found{"cpu"};
    const auto add = [&](const std::string& device) {
      try {
        const Placement placement =
            open_accelerator({.device = device, .allow_software_device = true})->identify();
        found.push_back(listed_as(device, placement));
        return true;
      } catch (const std::exception&) {
        return false;
      }
    };
    for (int i = 0; add(fmt::format("cuda:{}", i)); ++i) add(fmt::format("tensorrt:{}", i));
    add("webgpu");
    return found;
  }

  Placement identify(const RequestedSettings& settings) override {
    return explained(settings, [&] { return open_accelerator(settings)->identify(); });
  }

  std::unique_ptr<LoadedModel> load(const RequestedSettings& settings,
                                    const std::vector<TensorSpec>& inputs) override {
    return open(settings, inputs, Profiling::off);
  }

  std::unique_ptr<ProfiledModel> load_profiled(const RequestedSettings& settings,
                                               const std::vector<TensorSpec>& inputs,
                                               bool with_graph) override {
    const std::string kind = settings.device_kind();
    if (!has({"cpu", "cuda", "tensorrt"}, kind))
      throw_no_profiler("onnxruntime", settings.device,
                        "its profiler times only the queueing of a plugin's work");
    // The profiler is on the host, and would see only how long it takes to launch a kernel.
    if (kind != "cpu") setenv("CUDA_LAUNCH_BLOCKING", "1", 1);
    // A graph with an engine in it cannot be saved, and an .ort file is not optimised again.
    const bool saves_graph = with_graph && kind != "tensorrt" && settings.format != "ort";
    return open(settings, inputs, saves_graph ? Profiling::with_graph : Profiling::on);
  }

  bool compile(const RequestedSettings& settings, const std::vector<Tensor>& inputs) override {
    if (settings.device_kind() != "tensorrt") return false;
    return fill_device_cache(engine_folder(settings, identify(settings)), [&] {
      // The provider gives up a DLA or a precision that the machine lacks with only a warning.
      const CapturedLog log;
      env_.UpdateEnvWithCustomLogLevel(ORT_LOGGING_LEVEL_WARNING);
      const std::unique_ptr<LoadedModel> model = load(settings, specs_of(inputs));
      // Without shape profiles, the engine is built by the first call.
      model->copy_in(inputs);
      model->run();
      env_.UpdateEnvWithCustomLogLevel(ORT_LOGGING_LEVEL_ERROR);
      for (const std::string& line : split(log.text(), '\n')) {
        if (!contains(line, "Try to use DLA core") && !contains(line, "support fast native"))
          continue;
        throw Failure("TensorRT would not do as requested: {}",
                      explain(line.substr(line.rfind("] ") + 1)));
      }
    });
  }

 private:
  std::unique_ptr<Accelerator> open_accelerator(const RequestedSettings& settings) {
    // Builds that call themselves 1.24.0 are snapshots, whose table of functions may be shorter.
    const bool is_snapshot = std::string_view(base_.GetVersionString()) == "1.24.0";
    const OrtApi* api = is_snapshot ? nullptr : base_.GetApi(ORT_API_VERSION);
    if (api != nullptr) Ort::InitApi(api);
    const std::string kind = settings.device_kind();
    if (kind == "cuda" || kind == "tensorrt") return open_nvidia(settings, library_);
    if (has({"webgpu", "gpu", "npu"}, kind)) {
      if (api == nullptr) throw Failure("a plugin needs 1.{}.1 or newer", ORT_API_VERSION);
      return open_plugin(env_, settings, library_);
    }
    throw Failure("it has no provider of that kind");
  }

  std::unique_ptr<ProfiledModel> open(const RequestedSettings& settings,
                                      const std::vector<TensorSpec>& inputs, Profiling profiling) {
    std::unique_ptr<Accelerator> accelerator;
    if (settings.device != "cpu") {
      accelerator = explained(settings, [&] { return open_accelerator(settings); });
    } else if (settings.precision != settings.model_precision) {
      throw_no_precision("onnxruntime", settings);
    }
    try {
      return load_model(env_, library_, std::move(accelerator), settings, inputs, profiling);
    } catch (const Ort::Exception& error) {
      throw Failure("ONNX Runtime {} cannot load the model: {}", base_.GetVersionString(),
                    explain(error.what()));
    }
  }

  template <typename Step>
  std::invoke_result_t<Step> explained(const RequestedSettings& settings, Step step) try {
    return step();
  } catch (const Refusal&) {
    throw;
  } catch (const std::exception& error) {
    throw_no_device("onnxruntime", settings.device, devices(), explain(error.what()));
  }

  std::string library_;
  const OrtApiBase& base_;
  Ort::Env env_;
};

}  // namespace
}  // namespace infermeter::ort

void infermeter::infermeter_open_backend_v7(const std::string& library,
                                            std::unique_ptr<Backend>& backend) {
  backend = std::make_unique<ort::OrtBackend>(library);
}
