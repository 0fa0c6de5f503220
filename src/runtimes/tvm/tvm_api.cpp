#include "runtimes/tvm/tvm_api.hpp"

#include <map>

namespace infermeter::tvm_runtime {

namespace {

const std::map<std::string, DLDeviceType> accelerator_types{{"cuda", kDLCUDA},
                                                            {"metal", kDLMetal},
                                                            {"opencl", kDLOpenCL},
                                                            {"rocm", kDLROCM},
                                                            {"vulkan", kDLVulkan}};

}  // namespace

std::string explain(const ffi::Error& error) {
  return rewritten(
             error.message(),
             {{R"(Check failed: .*? : )", ""},
              {R"(ErrorContext\(fn=main, loc=param\[\d+\], param=(\w+), annotation=(.*?\))\))",
               "input '$1' is $2:"}})
      .substr(0, 500);
}

RuntimeBuild describe_library(const std::string& library) {
  TVMFFIVersion ffi{};
  TVMFFIGetVersion(&ffi);
  return {wheel_version(library, "apache_tvm").value_or("unknown"), library,
          fmt::format("tvm-ffi {}.{}.{}", ffi.major, ffi.minor, ffi.patch)};
}

std::vector<std::string> list_devices(const std::function<bool(const RequestedSettings&)>& exists) {
  std::vector<std::string> found{"cpu"};
  for (const auto& [kind, type] : accelerator_types) {
    for (int i = 0; exists({.device = fmt::format("{}:{}", kind, i)}); ++i)
      found.push_back(fmt::format("{}:{}", kind, i));
  }
  return found;
}

std::optional<DLDevice> device_of(const RequestedSettings& settings) {
  if (settings.device == "cpu") return DLDevice{kDLCPU, 0};
  const auto type = accelerator_types.find(settings.device_kind());
  if (type == accelerator_types.end()) return std::nullopt;
  return DLDevice{type->second, settings.device_index()};
}

ffi::Any attribute(DLDevice device, int kind) {
  return global("runtime.GetDeviceAttr")(static_cast<int>(device.device_type), device.device_id,
                                         kind);
}

Placement identify_device(DLDevice device, const RequestedSettings& settings) {
  constexpr int name = 5;
  constexpr int driver = 12;
  const auto text = [&](int kind) { return attribute(device, kind).try_cast<std::string>(); };
  Placement placement{.device_name = text(name)};
  if (const auto version = text(driver)) placement.versions["driver"] = *version;
  // TVM takes an OpenCL CPU where there is no GPU, and does not tell a device's type.
  const std::string known_as = lower_case(placement.device_name.value_or(""));
  placement.software = known_as.starts_with("pthread") || contains(known_as, "cpu") ||
                       contains(known_as, "llvmpipe");
  require_hardware(placement, settings);
  return placement;
}

void require_as_compiled(const RequestedSettings& settings) {
  if (settings.precision != settings.model_precision) throw_no_precision("tvm", settings);
  if (!settings.options.empty()) {
    throw Failure("option {} does not apply to a module that is compiled already",
                  settings.options.begin()->first);
  }
}

}  // namespace infermeter::tvm_runtime
