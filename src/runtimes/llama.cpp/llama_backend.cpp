#include "runtimes/llama.cpp/llama_loaded_model.hpp"

namespace infermeter::llama {
namespace {

class LlamaBackend final : public ProfilingBackend {
 public:
  explicit LlamaBackend(const std::string& library)
      : build_{require_known_build(library), library}, api_{SharedLibrary(library)} {
    // On an abort ggml would start a debugger, whose words would hide its own.
    setenv("GGML_NO_BACKTRACE", "1", 1);
    api_.llama_log_set(keep_errors, nullptr);
    // Left to itself, ggml would look for its backends in the working folder too.
    const std::filesystem::path folder = std::filesystem::path(library).parent_path();
    if (api_.ggml_backend_dev_count() == 0) api_.ggml_backend_load_all_from_path(folder.c_str());
    if (api_.ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_CPU) == nullptr)
      throw Failure("{} has no CPU backend that this machine can run: build llama.cpp on it",
                    folder.string());
    api_.llama_backend_init();
    build_.build =
        fmt::format("commit {}; {}", api_.ggml_commit(), trimmed(api_.llama_print_system_info()));
  }

  RuntimeBuild describe() const override { return build_; }

  std::vector<std::string> devices() override {
    Row names{"cpu"};
    for (const auto& [name, device] : accelerators())
      names.push_back(listed_as(name, placement_of(device)));
    return names;
  }

  Placement identify(const RequestedSettings& settings) override {
    Placement placement = placement_of(accelerator(settings));
    require_hardware(placement, settings);
    return placement;
  }

  std::unique_ptr<LoadedModel> load(const RequestedSettings& settings,
                                    const std::vector<TensorSpec>& /*inputs*/) override {
    return open(settings, false);
  }

  std::unique_ptr<ProfiledModel> load_profiled(const RequestedSettings& settings,
                                               const std::vector<TensorSpec>& /*inputs*/,
                                               bool /*with_graph*/) override {
    return open(settings, true);
  }

 private:
  std::unique_ptr<ProfiledModel> open(const RequestedSettings& settings, bool is_profiled) {
    if (settings.precision != settings.model_precision) throw_no_precision("llama.cpp", settings);
    return load_model(api_, settings.device == "cpu" ? nullptr : accelerator(settings), settings,
                      is_profiled);
  }

  // ggml's "CUDA1" is "cuda:1".
  std::map<std::string, ggml_backend_dev_t> accelerators() const {
    static const std::map<std::string, std::string> kinds{{"CUDA", "cuda"},
                                                          {"GPUOpenCL", "opencl"},
                                                          {"MTL", "metal"},
                                                          {"ROCm", "rocm"},
                                                          {"Vulkan", "vulkan"}};
    std::map<std::string, ggml_backend_dev_t> found;
    for (std::size_t i = 0; i < api_.ggml_backend_dev_count(); ++i) {
      ggml_backend_dev_t device = api_.ggml_backend_dev_get(i);
      const std::string name = api_.ggml_backend_dev_name(device);
      const std::size_t digits = name.find_last_not_of("0123456789") + 1;
      if (const auto kind = kinds.find(name.substr(0, digits)); kind != kinds.end())
        found[fmt::format("{}:{}", kind->second, parse_integer(name.substr(digits)).value_or(0))] =
            device;
    }
    return found;
  }

  ggml_backend_dev_t accelerator(const RequestedSettings& settings) {
    const auto all = accelerators();
    const auto found =
        all.find(fmt::format("{}:{}", settings.device_kind(), settings.device_index()));
    if (found == all.end()) throw_no_device("llama.cpp", settings.device, devices());
    return found->second;
  }

  Placement placement_of(ggml_backend_dev_t device) const {
    const std::string name = api_.ggml_backend_dev_description(device);
    return {.device_name = name, .software = contains(name, "llvmpipe")};
  }

  RuntimeBuild build_;
  Api api_;
};

}  // namespace
}  // namespace infermeter::llama

void infermeter::infermeter_open_backend_v7(const std::string& library,
                                            std::unique_ptr<Backend>& backend) {
  backend = std::make_unique<llama::LlamaBackend>(library);
}
