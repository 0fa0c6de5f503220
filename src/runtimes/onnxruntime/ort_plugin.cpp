// This file serves the execution providers that come as libraries of their own, such as WebGPU's.

#include <cstdlib>

#include "runtimes/onnxruntime/ort_accelerator.hpp"
#include "runtimes/support.hpp"

namespace infermeter::ort {
namespace {

namespace fs = std::filesystem;

constexpr const char* software_switch = "ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER";

// `plugin` is a library, or the NAME of a wheel onnxruntime-ep-NAME beside ONNX Runtime's.
fs::path find_plugin(std::string plugin, const fs::path& library) {
  if (fs::is_regular_file(plugin)) return fs::absolute(plugin);
  const std::string wheel = "onnxruntime-ep-" + plugin;
  std::ranges::replace(plugin, '-', '_');
  const fs::path site_packages = library.parent_path().parent_path().parent_path();
  for (const fs::path& file : entries_of(site_packages / ("onnxruntime_ep_" + plugin))) {
    const std::string name = file.filename();
    if (name.starts_with("libonnxruntime_providers_") && !contains(name, "shared")) return file;
  }
  throw Failure("its plugin is missing: `pip install {}` beside ONNX Runtime", wheel);
}

// Returns the plugin's devices, without those of other plugins.
std::vector<Ort::ConstEpDevice> register_plugin(Ort::Env& env, const fs::path& plugin) {
  static std::map<fs::path, std::vector<Ort::ConstEpDevice>> registered;
  if (registered.contains(plugin)) return registered[plugin];
  const auto known = std::ssize(env.GetEpDevices());
  env.RegisterExecutionProviderLibrary(plugin.c_str(), plugin);
  const std::vector<Ort::ConstEpDevice> all = env.GetEpDevices();
  return registered[plugin] = {all.begin() + known, all.end()};
}

class Plugin final : public Accelerator {
 public:
  Plugin(Ort::Env& env, Ort::ConstEpDevice device, RequestedSettings settings)
      : env_(env), device_(std::move(device)), settings_(std::move(settings)) {}

  std::string provider_name() const override { return device_.EpName(); }

  Placement identify() const override {
    Placement placement{
        .device_name = fmt::format("{} on {}", device_.EpName(), device_.Device().Vendor()),
        .software = device_.Device().Type() == OrtHardwareDeviceType_CPU};
    if (provider_name() == "WebGpuExecutionProvider") {
      // This provider chooses its adapter itself, whichever device it was given.
      const std::optional<Placement> adapter = preferred_vulkan_device();
      if (!adapter) throw Failure("there is no Vulkan driver");
      placement = *adapter;
    }
    if (const char* version = device_.EpMetadata().GetValue("version")) {
      placement.versions["plugin"] = version;
    }
    require_hardware(placement, settings_);
    return placement;
  }

  void append_to(Ort::SessionOptions& options, ProviderOptions given,
                 const std::vector<TensorSpec>& /*inputs*/,
                 std::vector<Warning>& warnings) override {
    given.erase("plugin");
    for (const auto& [key, value] : given) {
      warn(warnings, "unknown_option",
           "Option '{}' went to the plugin, which does not tell if "
           "it knows it. Check the spelling.",
           key);
    }
    options.AppendExecutionProvider_V2(env_, {device_}, given);
  }

  void upload(std::string_view host, Ort::Value& device) override {
    copy(on_host(const_cast<char*>(host.data()), host.size(), device), device);
  }

  void download(const Ort::Value& device, std::string& host) override {
    copy(device, on_host(host.data(), host.size(), device));
  }

  // A plugin may only queue its work. Reading a value back has to wait for that queue.
  void wait(OrtAllocator* allocator) override {
    if (allocator == nullptr) return;
    if (fence_ == nullptr) {
      const std::int64_t size = 4;
      fence_ = Ort::Value::CreateTensor<float>(allocator, &size, 1);
      fence_bytes_.resize(size * sizeof(float));
      fence_copy_ = on_host(fence_bytes_.data(), fence_bytes_.size(), fence_);
    }
    copy(fence_, fence_copy_);
  }

  void release() override { fence_ = Ort::Value(nullptr); }

 private:
  Ort::Value on_host(char* bytes, std::size_t size, const Ort::Value& like) const {
    const auto info = like.GetTensorTypeAndShapeInfo();
    const Shape shape = info.GetShape();
    return Ort::Value::CreateTensor(host_memory_, bytes, size, shape.data(), shape.size(),
                                    info.GetElementType());
  }

  void copy(const OrtValue* from, OrtValue* to) {
    Ort::ThrowOnError(Ort::GetApi().CopyTensors(env_, &from, &to, nullptr, 1));
  }

  Ort::Env& env_;
  Ort::ConstEpDevice device_;
  RequestedSettings settings_;
  Ort::MemoryInfo host_memory_ = Ort::MemoryInfo::CreateCpu(OrtDeviceAllocator, OrtMemTypeDefault);
  Ort::Value fence_{nullptr};
  Ort::Value fence_copy_{nullptr};
  std::string fence_bytes_;
};

}  // namespace

std::unique_ptr<Accelerator> open_plugin(Ort::Env& env, const RequestedSettings& settings,
                                         const std::string& library) {
  const std::string kind = settings.device_kind();
  const bool named = settings.options.contains("plugin");
  if (!named && kind != "webgpu") throw Failure("name a provider for it with --option plugin=NAME");
  // With the switch on, a software adapter can be refused by its name.
  static const bool user_allows_software = environment_variable(software_switch) == "1";
  setenv(software_switch, "1", 1);
  std::vector<Ort::ConstEpDevice> devices =
      register_plugin(env, find_plugin(named ? settings.options.at("plugin") : kind, library));
  std::erase_if(devices, [&](const Ort::ConstEpDevice& device) {
    if (kind == "webgpu") return std::string_view(device.EpName()) != "WebGpuExecutionProvider";
    const OrtHardwareDeviceType type = device.Device().Type();
    return kind != (type == OrtHardwareDeviceType_GPU   ? "gpu"
                    : type == OrtHardwareDeviceType_NPU ? "npu"
                                                        : "");
  });
  // WebGPU's provider would take its preferred adapter under any number.
  if (settings.device_index() >=
      (kind == "webgpu" ? std::min<int>(1, std::ssize(devices)) : std::ssize(devices))) {
    throw Failure("the plugin finds no such device");
  }
  if (settings.precision != settings.model_precision) throw_no_precision("onnxruntime", settings);
  RequestedSettings allowed = settings;
  allowed.allow_software_device |= user_allows_software;
  return std::make_unique<Plugin>(env, devices[settings.device_index()], allowed);
}

}  // namespace infermeter::ort
