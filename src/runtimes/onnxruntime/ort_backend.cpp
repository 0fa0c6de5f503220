#include <dlfcn.h>

#include <cstddef>
#include <cstdlib>
#include <cstring>

#include <onnxruntime_cxx_api.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "runtimes/backend.hpp"
#include "runtimes/onnxruntime/ort_errors.hpp"
#include "runtimes/onnxruntime/ort_session.hpp"

namespace infermeter::ort {
namespace {

// The API only grows, so asking for an old one admits old libraries.
constexpr int api_version = 20;

// Makes the library's API the one that the C++ wrappers call, and returns its version.
std::string open_library(const std::string& path) {
  // Newer builds upload usage events from a thread of their own, which would also add noise.
  setenv("ORT_DISABLE_TELEMETRY", "1", 1);
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) throw Failure("cannot load ONNX Runtime: {}", dlerror());
  auto* get_base = reinterpret_cast<decltype(&OrtGetApiBase)>(dlsym(library, "OrtGetApiBase"));
  if (get_base == nullptr) throw Failure("{} is not an ONNX Runtime library", path);
  std::string version = get_base()->GetVersionString();
  const OrtApi* api = get_base()->GetApi(api_version);
  if (api == nullptr) {
    throw Failure("ONNX Runtime {} is too old: 1.{} or newer is needed", version, api_version);
  }
  // Without the newer functions, a wrapper that calls one fails every test, not only on old
  // libraries.
  static OrtApi old_functions{};
  std::memcpy(&old_functions, api,
              offsetof(OrtApi, SetEpDynamicOptions) + sizeof api->SetEpDynamicOptions);
  Ort::InitApi(&old_functions);
  return version;
}

class OrtBackend final : public Backend {
 public:
  // Warnings stay off: some would be formatted on every timed call.
  explicit OrtBackend(const std::string& library)
      : library_(library), version_(open_library(library)), env_(ORT_LOGGING_LEVEL_ERROR, "") {
    env_.DisableTelemetryEvents();
  }

  RuntimeBuild describe() const override {
    return {version_, library_, Ort::GetBuildInfoString(), {"cpu"}};
  }

  std::unique_ptr<Session> load(const RequestedSettings& settings,
                                const std::vector<TensorSpec>& inputs) override {
    if (settings.device != "cpu") {
      throw Failure("device '{}' is not available on onnxruntime, which has: {}", settings.device,
                    join(describe().devices));
    }
    if (settings.precision != settings.model_precision) {
      throw Failure("onnxruntime runs this model at its own precision, {}, and not at {}",
                    settings.model_precision, settings.precision);
    }
    try {
      return open_session(env_, settings, inputs);
    } catch (const Ort::Exception& error) {
      throw Failure("ONNX Runtime {} cannot load the model: {}", version_, explain(error.what()));
    }
  }

 private:
  std::string library_;
  std::string version_;
  Ort::Env env_;
};

}  // namespace
}  // namespace infermeter::ort

void infermeter::infermeter_open_backend_v1(const std::string& library,
                                            std::unique_ptr<Backend>& backend) {
  backend = std::make_unique<ort::OrtBackend>(library);
}
