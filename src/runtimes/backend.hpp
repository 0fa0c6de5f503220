#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/tensor.hpp"
#include "base/warning.hpp"

// What a runtime's module implements. Every method reports trouble by throwing Failure.
// tests/cpp/backend_conformance_test.cpp holds each backend to this contract.
namespace infermeter {

struct RequestedSettings {
  std::string model_path;
  std::string model_precision;  // The file's own.
  std::string device;
  std::string precision;
  int threads = 1;
  std::map<std::string, std::string> options;
};

// Read back from the runtime. What it cannot tell is absent, and is recorded as unverified.
struct EffectiveSettings {
  std::optional<std::string> device;
  std::optional<std::string> precision;
  std::optional<int> threads;
  std::vector<TensorSpec> inputs;
  std::vector<Warning> warnings;
};

struct RuntimeBuild {
  std::string version;
  std::string library;  // The path that was loaded.
  std::string build;
  std::vector<std::string> devices;
};

// A loaded model. Each step returns only when the device has finished it.
class Session {
 public:
  virtual ~Session() = default;

  virtual EffectiveSettings settings() const = 0;
  // Copies the inputs from the host to the runtime's buffers.
  virtual void copy_in(const std::vector<Tensor>& inputs) = 0;
  // One inference on what `copy_in` left. This is what is timed.
  virtual void run() = 0;
  // The last run's outputs. One that is not a tensor has the type `unknown` and no data.
  virtual std::vector<Tensor> outputs() = 0;
  // Copies the last run's outputs to host buffers, allocating only on its first call.
  virtual void copy_out() = 0;
};

class Backend {
 public:
  virtual ~Backend() = default;

  virtual RuntimeBuild describe() const = 0;
  // Fails rather than fall back to another device. Sessions must end before their backend.
  virtual std::unique_ptr<Session> load(const RequestedSettings& settings,
                                        const std::vector<TensorSpec>& inputs) = 0;
};

// A module exports this one symbol. Raise its version with every change to this header, so that
// a stale module is refused.
extern "C" __attribute__((visibility("default"))) void infermeter_open_backend_v1(
    const std::string& library, std::unique_ptr<Backend>& backend);
constexpr const char* backend_entry_point = "infermeter_open_backend_v1";

}  // namespace infermeter
