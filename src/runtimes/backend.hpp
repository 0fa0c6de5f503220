#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/machine/placement.hpp"
#include "base/tensors/tensor.hpp"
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
  std::string format;
  std::string weights_path;          // Of a format that keeps them apart.
  std::vector<std::string> outputs;  // As the file names them. Empty if it does not.
  std::string cache_key;             // Covers the model, the shapes and these settings.
  bool allow_software_device = false;
  std::optional<std::string> sizes;  // Whether the file's open sizes stay "open", or are "fixed".
  std::optional<std::string> signature;  // Absent: the file's first.
  bool may_fix_sizes =
      false;  // The sizes are to be fixed if the model does not load with them open.
  bool is_quantised = false;
  // What --precision asks of the operators that compute in floating point. For a quantised model,
  // `precision` then names both parts, as "int8+fp16" does.
  std::optional<std::string> float_precision;

  std::string device_kind() const { return device.substr(0, device.find(':')); }
  int device_index() const {
    return device == device_kind() ? 0 : std::stoi(device.substr(device.find(':') + 1));
  }
};

// Read back from the runtime. What it cannot tell is absent, and is recorded as unverified.
struct EffectiveSettings {
  std::optional<std::string> device;
  std::optional<std::string> precision;
  std::optional<int> threads;
  std::vector<TensorSpec> inputs;
  std::vector<Warning> warnings;
  // Some of them stay on the host, and the runtime moves what the device needs inside `run`.
  bool run_moves_inputs = false;
  bool run_moves_outputs = false;
  std::optional<std::string> state;  // Of a stateful model: "reset" before each call, or "kept".
  std::optional<std::string> sizes;  // The worker sets it, as the model was loaded.
};

struct RuntimeBuild {
  std::string version;
  std::string library;  // The path that was loaded.
  std::string build;
};

// A loaded model. Each step returns only when the device has finished it.
class LoadedModel {
 public:
  virtual ~LoadedModel() = default;

  virtual EffectiveSettings settings() const = 0;
  // Copies the inputs from the host to the runtime's buffers.
  virtual void copy_in(const std::vector<Tensor>& inputs) = 0;
  // One inference on what `copy_in` left. This is what is timed.
  virtual void run() = 0;
  // Comes before each `run`, outside the clock, if the settings say that state is "reset".
  virtual void reset_state() {}
  // The last run's outputs, in the order of the request's. One that is not a tensor has the type
  // `unknown` and no data.
  virtual std::vector<Tensor> outputs() = 0;
  // Copies the last run's outputs to host buffers, allocating only on its first call.
  virtual void copy_out() = 0;
  // The nodes that an accelerator left to the CPU; absent if the runtime does not tell. It is
  // asked after a run, of a session that is never timed, and may be slow.
  virtual std::optional<std::vector<std::string>> cpu_nodes() { return std::nullopt; }
};

class Backend {
 public:
  virtual ~Backend() = default;

  virtual RuntimeBuild describe() const = 0;
  // As --device names them. It may be slow, and load drivers.
  virtual std::vector<std::string> devices() = 0;
  // What the requested accelerator is, without its `cpu_nodes`. Fails if it is not there, or is a
  // software driver that was not allowed. It is asked once, before anything is timed.
  virtual Placement identify(const RequestedSettings& settings) = 0;
  // Fails rather than fall back to another device. Sessions must end before their backend.
  virtual std::unique_ptr<LoadedModel> load(const RequestedSettings& settings,
                                            const std::vector<TensorSpec>& inputs) = 0;
  // Does on the device the slow work that `load` later takes from a cache, such as building an
  // engine. False if there was none to do.
  virtual bool compile(const RequestedSettings& /*settings*/,
                       const std::vector<Tensor>& /*inputs*/) {
    return false;
  }
};

// A module exports this one symbol. Raise its version with every change to this header, so that
// a stale module is refused.
extern "C" __attribute__((visibility("default"))) void infermeter_open_backend_v4(
    const std::string& library, std::unique_ptr<Backend>& backend);
constexpr const char* backend_entry_point = "infermeter_open_backend_v4";

}  // namespace infermeter
