// This file serves the CUDA and TensorRT providers. Copies go through NVIDIA's driver API.

#include <dlfcn.h>

#include <array>
#include <cstdlib>

#include "base/digest.hpp"
#include "runtimes/onnxruntime/ort_accelerator.hpp"
#include "runtimes/support.hpp"

namespace infermeter::ort {
namespace {

namespace fs = std::filesystem;

// NVIDIA's wheels put their libraries where the loader does not look. Each needs the earlier ones.
void load_wheel_libraries(const fs::path& site_packages) {
  // The wheels are for servers, and must not shadow the libraries of JetPack.
  const bool is_jetson = fs::exists("/etc/nv_tegra_release");
  std::vector<fs::path> files = entries_of(site_packages / "tensorrt_libs");
  for (const fs::path& package : entries_of(site_packages / "nvidia")) {
    for (const fs::path& file : entries_of(package / "lib")) files.push_back(file);
  }
  for (const std::string_view name :
       {"cudart", "nvJitLink", "cublasLt", "cublas", "nvrtc", "curand", "cufft", "cudnn", "nvinfer",
        "nvinfer_plugin", "nvonnxparser"}) {
    for (const fs::path& file : files) {
      if (!file.filename().string().starts_with(fmt::format("lib{}.so.", name))) continue;
      if (is_jetson && dlopen(file.filename().c_str(), RTLD_LAZY | RTLD_GLOBAL) != nullptr)
        continue;
      // A library that fails to load is named later, by the provider that needs it.
      dlopen(file.c_str(), RTLD_LAZY | RTLD_GLOBAL);
    }
  }
}

// Each input gets its one shape, so that the engine is tuned for what is measured.
std::string shape_profile(const std::vector<TensorSpec>& inputs) {
  std::vector<std::string> shapes;
  for (const TensorSpec& input : inputs) {
    // The provider's syntax has no way to write these characters.
    if (input.name.find_first_of(":,") != std::string::npos) return "";
    if (!input.shape.empty()) shapes.push_back(input.name + ":" + format_shape(input.shape));
  }
  return join(shapes, ",");
}

class Nvidia final : public Accelerator {
 public:
  Nvidia(RequestedSettings settings, const fs::path& library)
      : settings_(std::move(settings)), tensorrt_(settings_.device_kind() == "tensorrt") {
    check(driver_.function<int(unsigned)>("cuInit")(0));
    check(driver_.function<int(int*, int)>("cuDeviceGet")(&device_, settings_.device_index()));
    const std::string precision = float_precision();
    const bool switched = precision == "tf32" || (tensorrt_ && precision != "fp32");
    const bool is_switchable = !has({"fp16", "bf16", "fp64"}, settings_.model_precision);
    if (settings_.precision != settings_.model_precision && !(switched && is_switchable))
      throw_no_precision("onnxruntime", settings_);
    constexpr int major_capability = 75;
    constexpr int ampere = 8;
    int generation = 0;
    check(driver_.function<int(int*, int, int)>("cuDeviceGetAttribute")(&generation,
                                                                        major_capability, device_));
    if ((precision == "tf32" || precision == "bf16") && generation < ampere) {
      throw Refusal("{} has no {}, which needs compute capability {}", settings_.device, precision,
                    ampere);
    }
    unsetenv("NVIDIA_TF32_OVERRIDE");
    // TensorRT's provider has no option for TF32, and would compute fp32 so. cuBLAS reads the
    // variable once, so a worker that is used again keeps to one precision.
    if (precision != "tf32") setenv("NVIDIA_TF32_OVERRIDE", "0", 1);
    load_wheel_libraries(library.parent_path().parent_path().parent_path());
  }

  std::string provider_name() const override {
    return tensorrt_ ? "TensorrtExecutionProvider" : "CUDAExecutionProvider";
  }

  Placement identify() const override {
    std::array<char, 256> name{};
    check(driver_.function<int(char*, int, int)>("cuDeviceGetName")(name.data(), 255, device_));
    int cuda = 0;
    check(driver_.function<int(int*)>("cuDriverGetVersion")(&cuda));
    Placement gpu{
        .device_name = name.data(),
        .versions = {{"cuda_driver", fmt::format("{}.{}", cuda / 1000, cuda % 1000 / 10)}}};
    for (const std::string& word : split(read_text("/proc/driver/nvidia/version"), ' ')) {
      if (contains(word, ".") && parse_integer(split(word, '.')[0]))
        gpu.versions.emplace("driver", word);
    }
    if (tensorrt_) {
      const int version = SharedLibrary("libnvinfer.so.10").function<int()>("getInferLibVersion")();
      gpu.versions["tensorrt"] =
          fmt::format("{}.{}.{}", version / 10000, version / 100 % 100, version % 100);
    }
    return gpu;
  }

  void append_to(Ort::SessionOptions& options, ProviderOptions given,
                 const std::vector<TensorSpec>& inputs, std::vector<Warning>& warnings) override {
    for (const char* key :
         {"device_id", "use_tf32", "trt_fp16_enable", "trt_bf16_enable", "trt_int8_enable"}) {
      if (given.contains(key)) throw Failure("option {} is set by --device and --precision", key);
    }
    ProviderOptions of_cuda{{"device_id", std::to_string(settings_.device_index())},
                            {"use_tf32", float_precision() == "tf32" ? "1" : "0"}};
    ProviderOptions of_tensorrt{{"device_id", of_cuda["device_id"]}};
    const bool profiles =
        !given.contains("shape_profiles") || is_on("shape_profiles", given["shape_profiles"]);
    given.erase("shape_profiles");
    for (const auto& [key, value] : given) {
      (tensorrt_ && key.starts_with("trt_") ? of_tensorrt : of_cuda)[key] = value;
    }
    if (of_tensorrt.contains("trt_dla_enable") &&
        is_on("trt_dla_enable", of_tensorrt["trt_dla_enable"])) {
      // The provider would ignore the option.
      if (has({"fp32", "tf32", "bf16"}, settings_.precision))
        throw Refusal("the DLA needs --precision fp16, or a quantised model");
      warnings.push_back({"unknown_placement",
                          "TensorRT leaves to the GPU the layers that the DLA lacks, and does not "
                          "tell which. Compare with trt_dla_enable=0."});
    }
    // The first provider has the first choice of nodes.
    if (tensorrt_) append_tensorrt(options, of_tensorrt, profiles ? shape_profile(inputs) : "");
    Ort::CUDAProviderOptions cuda;
    cuda.Update(of_cuda);
    options.AppendExecutionProvider_CUDA_V2(*cuda);

    // The providers work in the device's primary context.
    void* context = nullptr;
    check(driver_.function<int(void**, int)>("cuDevicePrimaryCtxRetain")(&context, device_));
    check(driver_.function<int(void*)>("cuCtxSetCurrent")(context));
  }

  void upload(std::string_view host, Ort::Value& device) override {
    check(to_device_(device.GetTensorMutableRawData(), host.data(), host.size()));
    // A copy from pageable memory returns once it is staged.
    check(synchronise_());
  }

  void download(const Ort::Value& device, std::string& host) override {
    check(to_host_(host.data(), device.GetTensorRawData(), host.size()));
  }

  void wait(OrtAllocator* /*allocator*/) override { check(synchronise_()); }

 private:
  std::string float_precision() const {
    return settings_.float_precision.value_or(settings_.precision);
  }

  void append_tensorrt(Ort::SessionOptions& options, ProviderOptions chosen,
                       const std::string& profile) const {
    const std::string precision = float_precision();
    // Without the switch, TensorRT would widen the half of a file that is in fp16.
    const bool has_fp16 = precision == "fp16" || (precision == "mixed" && !settings_.is_quantised);
    chosen.emplace("trt_fp16_enable", has_fp16 ? "1" : "0");
    chosen.emplace("trt_int8_enable", settings_.is_quantised ? "1" : "0");
    if (precision == "bf16") chosen.emplace("trt_bf16_enable", "1");
    chosen.emplace("trt_engine_cache_enable", "1");
    chosen.emplace("trt_engine_cache_path", engine_folder(settings_, identify()));
    for (const std::string_view bound : {"min", "opt", "max"}) {
      if (!profile.empty()) chosen.emplace(fmt::format("trt_profile_{}_shapes", bound), profile);
    }
    Ort::TensorRTProviderOptions tensorrt;
    tensorrt.Update(chosen);
    options.AppendExecutionProvider_TensorRT_V2(*tensorrt);
  }

  void check(int status) const {
    if (status == 0) return;
    const char* text = nullptr;
    driver_.function<int(int, const char**)>("cuGetErrorString")(status, &text);
    throw Failure("NVIDIA's driver says: {}", text == nullptr ? std::to_string(status) : text);
  }

  using Copy = int(void*, const void*, std::size_t);

  RequestedSettings settings_;
  bool tensorrt_;
  int device_ = 0;
  SharedLibrary driver_{"libcuda.so.1"};
  Copy* to_device_ = driver_.function<Copy>("cuMemcpyHtoD_v2");
  Copy* to_host_ = driver_.function<Copy>("cuMemcpyDtoH_v2");
  int (*synchronise_)() = driver_.function<int()>("cuCtxSynchronize");
};

}  // namespace

std::unique_ptr<Accelerator> open_nvidia(const RequestedSettings& settings,
                                         const std::string& library) {
  if (!has(Ort::GetAvailableProviders(), "CUDAExecutionProvider")) {
    throw Failure(
        "this build has no CUDA provider: install onnxruntime-gpu in an environment, and "
        "add --runtime onnxruntime=PATH");
  }
  return std::make_unique<Nvidia>(settings, library);
}

std::string engine_folder(const RequestedSettings& settings, const Placement& gpu) {
  // The provider names an engine after the model's file.
  std::string key = settings.cache_key + fs::path(settings.model_path).filename().string() +
                    Ort::GetBuildInfoString() + gpu.device_name.value_or("");
  for (const auto& [name, version] : gpu.versions) key += version;
  return cache_folder() / "tensorrt" / digest_of({key});
}

}  // namespace infermeter::ort
