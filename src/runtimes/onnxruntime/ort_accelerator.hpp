#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <onnxruntime_cxx_api.h>

#include "runtimes/backend.hpp"

namespace infermeter::ort {

using ProviderOptions = std::unordered_map<std::string, std::string>;

// An accelerator is an execution provider other than the CPU's, on one device.
class Accelerator {
 public:
  virtual ~Accelerator() = default;

  virtual std::string provider_name() const = 0;
  virtual Placement identify() const = 0;
  virtual void append_to(Ort::SessionOptions& options, ProviderOptions given,
                         const std::vector<TensorSpec>& inputs, std::vector<Warning>& warnings) = 0;

  // These three return when the device has finished. `wait` may keep a buffer from `allocator`.
  virtual void upload(std::string_view host, Ort::Value& device) = 0;
  virtual void download(const Ort::Value& device, std::string& host) = 0;
  virtual void wait(OrtAllocator* allocator) = 0;
  // Drops such a buffer, before its allocator ends.
  virtual void release() {}
};

// `library` is ONNX Runtime's own. Both throw Failure with the reason why there is no such device.
std::unique_ptr<Accelerator> open_nvidia(const RequestedSettings& settings,
                                         const std::string& library);
std::unique_ptr<Accelerator> open_plugin(Ort::Env& env, const RequestedSettings& settings,
                                         const std::string& library);

// Returns the folder of TensorRT's engines for these settings, on this GPU.
std::string engine_folder(const RequestedSettings& settings, const Placement& gpu);

}  // namespace infermeter::ort
