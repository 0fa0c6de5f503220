#include <algorithm>

#include "base/digest.hpp"
#include "runtimes/compile_cache.hpp"
#include "runtimes/openvino/ov_loaded_model.hpp"

namespace infermeter::openvino {
namespace {

class OpenVinoBackend final : public ProfilingBackend {
 public:
  explicit OpenVinoBackend(const std::string& library) : api_{SharedLibrary(library)} {
    const std::string build = api_.build_number();
    build_ = {split(build, '-').front(), library, build};
    if (std::stoi(build) < 2025) {
      throw Failure("OpenVINO {} is too old: 2025.0 or newer is needed", build_.version);
    }
  }

  RuntimeBuild describe() const override { return build_; }

  std::vector<std::string> devices() override {
    const Owned<ov_core_t> core = api_.make(api_.core_free, api_.core_create);
    ov_available_devices_t available{};
    api_.check(api_.core_get_available_devices(core.get(), &available));
    std::vector<std::string> names(available.devices, available.devices + available.size);
    api_.available_devices_free(&available);
    for (std::string& name : names) {
      name = lower_case(name);
      std::ranges::replace(name, '.', ':');
    }
    return names;
  }

  Placement identify(const RequestedSettings& settings) override {
    const std::vector<std::string> known = devices();
    const std::string kind = settings.device_kind();
    if (!has(known, fmt::format("{}:{}", kind, settings.device_index())) &&
        !(settings.device_index() == 0 && has(known, kind))) {
      throw_no_device("openvino", settings.device, known);
    }
    const Owned<ov_core_t> core = api_.make(api_.core_free, api_.core_create);
    return {.device_name = api_.text([&](char** value) {
      return api_.core_get_property(core.get(), device_name_of(settings).c_str(),
                                    "FULL_DEVICE_NAME", value);
    })};
  }

  std::unique_ptr<LoadedModel> load(const RequestedSettings& settings,
                                    const std::vector<TensorSpec>& inputs) override try {
    return load_model(api_, settings.device == "cpu" ? "" : cache_for(settings), settings, inputs);
  } catch (const Refusal&) {
    throw;
  } catch (const Failure& failure) {
    if (settings.device != "cpu") identify(settings);
    throw Failure("OpenVINO {} cannot load the model: {}", build_.version, failure.what());
  }

  // A profiled model is not cached, since a model from the cache has lost its nodes' origins.
  std::unique_ptr<ProfiledModel> load_profiled(const RequestedSettings& settings,
                                               const std::vector<TensorSpec>& inputs,
                                               bool with_graph) override {
    if (settings.device_kind() == "npu")
      throw_no_profiler("openvino", settings.device,
                        "its counters there are not tied to the model's nodes");
    RequestedSettings counting = settings;
    counting.options["PERF_COUNT"] = "YES";
    return load_model(api_, "", counting, inputs, with_graph);
  }

  // Compiling kernels for a GPU or an NPU can take minutes.
  bool compile(const RequestedSettings& settings, const std::vector<Tensor>& inputs) override {
    return settings.device != "cpu" &&
           fill_device_cache(cache_for(settings), [&] { load(settings, specs_of(inputs)); });
  }

 private:
  std::string cache_for(const RequestedSettings& settings) const {
    return cache_folder() / "openvino" / digest_of({settings.cache_key, build_.build});
  }

  Api api_;
  RuntimeBuild build_;
};

}  // namespace
}  // namespace infermeter::openvino

void infermeter::infermeter_open_backend_v7(const std::string& library,
                                            std::unique_ptr<Backend>& backend) {
  backend = std::make_unique<openvino::OpenVinoBackend>(library);
}
