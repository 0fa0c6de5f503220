#include "runtimes/litert/litert_delegate.hpp"
#include "runtimes/litert/litert_loaded_model.hpp"
#include "runtimes/support.hpp"

namespace infermeter::litert {
namespace {

// Functions have changed their arguments under the same names, so each release must be tried.
const std::vector<std::string> known_versions{"2.2.0", "2.3.0", "2.4.1"};

// The library does not tell its version.
std::string known_version_of(const std::string& library) {
  const std::optional<std::string> version = wheel_version(library, "ai_edge_litert");
  if (version && has(known_versions, *version)) return *version;
  throw Failure("{} is not a release whose ABI is known; those are {}",
                version ? "LiteRT " + *version : library + ", outside its wheel,",
                join(known_versions));
}

class LiteRtBackend final : public ProfilingBackend {
 public:
  explicit LiteRtBackend(const std::string& library)
      : library_(library), version_(known_version_of(library)), api_{SharedLibrary(library)} {}

  RuntimeBuild describe() const override { return {version_, library_, "ai-edge-litert"}; }

  std::vector<std::string> devices() override {
    std::vector<std::string> found{"cpu"};
    if (const std::optional<Placement> gpu = find_gpu()) found.push_back(listed_as("gpu", *gpu));
    std::ranges::copy(edge_tpus(), std::back_inserter(found));
    return found;
  }

  Placement identify(const RequestedSettings& settings) override {
    if (uses_delegate(settings)) return ExternalDelegate(settings).placement();
    require_known_device(settings);
    const std::optional<Placement> gpu = find_gpu();
    if (!gpu)
      throw_no_device("litert", settings.device, {"cpu"},
                      "there is no Vulkan driver, or no accelerator beside the library");
    require_hardware(*gpu, settings);
    return *gpu;
  }

  std::unique_ptr<LoadedModel> load(const RequestedSettings& settings,
                                    const std::vector<TensorSpec>& inputs) override {
    return open(settings, inputs, Profiler::off);
  }

  std::unique_ptr<ProfiledModel> load_profiled(const RequestedSettings& settings,
                                               const std::vector<TensorSpec>& inputs,
                                               bool /*with_graph*/) override {
    return open(settings, inputs, Profiler::on);
  }

 private:
  std::unique_ptr<ProfiledModel> open(const RequestedSettings& settings,
                                      const std::vector<TensorSpec>& inputs, Profiler profiler) {
    if (!uses_delegate(settings)) require_known_device(settings);
    require_ynnpack(settings);
    const CapturedLog log;
    std::unique_ptr<ProfiledModel> model;
    try {
      model = load_model(api_, library_.parent_path(), settings, inputs, profiler);
    } catch (const Refusal&) {
      throw;
    } catch (const Failure& failure) {
      throw Failure(
          "LiteRT {} cannot load the model{}: {}", version_,
          settings.precision == settings.model_precision ? "" : " at " + settings.precision,
          explain(log.text(), failure.what()));
    }
    // LiteRT passes over a GPU that lacks a feature, and says so only in its log.
    if (contains(log.text(), "adapterType=CPU")) require_hardware({.software = true}, settings);
    return model;
  }

  // A build that lacks YNNPACK would run without it in silence.
  void require_ynnpack(const RequestedSettings& settings) const {
    const auto option = settings.options.find("enable_ynnpack");
    if (option == settings.options.end() || !is_on(option->first, option->second)) return;
    // The symbol is a pointer, which is null in such a build.
    auto* accelerator = api_.library.function<void()>("LiteRtStaticLinkedAcceleratorYnnpackDef");
    if (*reinterpret_cast<void* const*>(accelerator) == nullptr)
      throw Refusal("option enable_ynnpack has no effect: this build of LiteRT lacks YNNPACK");
  }

  // LiteRT's GPU accelerator is built on WebGPU, so both names mean it.
  void require_known_device(const RequestedSettings& settings) {
    const std::string kind = settings.device_kind();
    if (settings.device_index() > 0 || (kind != "cpu" && kind != "gpu" && kind != "webgpu")) {
      throw_no_device("litert", settings.device, devices(),
                      kind == "npu" ? "name its library with --option delegate=FILE" : "");
    }
  }

  std::optional<Placement> find_gpu() const {
    if (!exists(library_.parent_path() / "libLiteRtWebGpuAccelerator.so")) return std::nullopt;
    return preferred_vulkan_device();
  }

  std::filesystem::path library_;
  std::string version_;
  Api api_;
};

}  // namespace
}  // namespace infermeter::litert

void infermeter::infermeter_open_backend_v7(const std::string& library,
                                            std::unique_ptr<Backend>& backend) {
  backend = std::make_unique<litert::LiteRtBackend>(library);
}
