#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/machine/placement.hpp"
#include "base/tensors/tensor.hpp"
#include "base/warning.hpp"
#include "runtimes/decoder.hpp"

// A runtime's module implements these classes. Every method reports trouble by throwing Failure.
// tests/cpp/backend_conformance_test.cpp holds each backend to this contract.
namespace infermeter {

struct RequestedSettings {
  std::string model_path;
  std::string model_precision;  // This is the file's own precision.
  std::string device;
  std::string precision;
  int threads = 1;
  std::map<std::string, std::string> options;
  std::string format;
  std::string weights_path;          // Some formats keep the weights in this second file.
  std::vector<std::string> outputs;  // They have the file's names, if it gives any.
  std::string cache_key;             // It covers the model, the shapes and these settings.
  bool allow_software_device = false;
  std::optional<std::string> sizes;      // The file's open sizes stay "open", or are "fixed".
  std::optional<std::string> signature;  // Without one, the file's first is used.
  bool may_fix_sizes = false;            // Open sizes are fixed if loading fails otherwise.
  bool is_quantised = false;
  // --precision asks this of the operators that compute in floating point. For a quantised model,
  // `precision` then names both parts, as "int8+fp16" does.
  std::optional<std::string> float_precision;
  // With this, the inputs are those of the prompt, and the model is driven through its decoder.
  std::optional<GenerationPlan> generation;

  std::string device_kind() const { return device.substr(0, device.find(':')); }
  int device_index() const {
    return device == device_kind() ? 0 : std::stoi(device.substr(device.find(':') + 1));
  }
};

// These are read back from the runtime. What it cannot tell is absent, and recorded as unverified.
struct EffectiveSettings {
  std::optional<std::string> device;
  std::optional<std::string> precision;
  std::optional<int> threads;
  std::vector<TensorSpec> inputs;
  std::vector<Warning> warnings;
  // These are set if some tensors stay on the host, so that the runtime moves them inside `run`.
  bool run_moves_inputs = false;
  bool run_moves_outputs = false;
  std::optional<std::string> state;  // A model's state is "reset" before each call, or "kept".
  std::optional<std::string> sizes;  // The worker sets it to how the model was loaded.
  // These further settings bear on its speed, and have the runtime's own names.
  std::map<std::string, std::string> others;
};

struct RuntimeBuild {
  std::string version;
  std::string library;  // This is the path that was loaded.
  std::string build;
};

// Each step of a loaded model returns only when the device has finished it.
class LoadedModel {
 public:
  virtual ~LoadedModel() = default;

  virtual EffectiveSettings settings() const = 0;
  // Copies the inputs from the host to the runtime's buffers.
  virtual void copy_in(const std::vector<Tensor>& inputs) = 0;
  // Gives the inputs other shapes, outside the clock. It is asked only while the sizes are "open".
  virtual void resize(const std::vector<TensorSpec>& /*inputs*/) {
    throw Failure("this runtime cannot change a loaded model's sizes");
  }
  // Runs one inference on what `copy_in` left. This is the call that is timed.
  virtual void run() = 0;
  // The worker calls this before each `run`, outside the clock, if the settings' state is "reset".
  virtual void reset_state() {}
  // Returns the last run's outputs in the order of the request. An output that is not a tensor has
  // the type `unknown` and no data.
  virtual std::vector<Tensor> outputs() = 0;
  // Copies the last run's outputs to host buffers, allocating only on its first call.
  virtual void copy_out() = 0;
  // Returns the nodes that an accelerator left to the CPU, if the runtime tells. This may be slow,
  // so it is asked after a run of a model that is never timed.
  virtual std::optional<std::vector<std::string>> cpu_nodes() { return std::nullopt; }
  // Returns what then stands in for the steps above. It must end before the model and the plan.
  virtual std::unique_ptr<Decoder> decoder(const GenerationPlan& /*plan*/) {
    throw Failure("this runtime cannot generate tokens");
  }
};

class Backend {
 public:
  virtual ~Backend() = default;

  virtual RuntimeBuild describe() const = 0;
  // Lists the devices as --device names them. It may be slow, and load drivers.
  virtual std::vector<std::string> devices() = 0;
  // Describes the requested accelerator, without its `cpu_nodes`. Fails if it is not there, or is a
  // software driver that was not allowed. It is asked once, before anything is timed.
  virtual Placement identify(const RequestedSettings& settings) = 0;
  // Fails rather than fall back to another device. A loaded model must end before its backend.
  virtual std::unique_ptr<LoadedModel> load(const RequestedSettings& settings,
                                            const std::vector<TensorSpec>& inputs) = 0;
  // Does on the device the slow work that `load` later takes from a cache, such as building an
  // engine. Returns false if there was none to do.
  virtual bool compile(const RequestedSettings& /*settings*/,
                       const std::vector<Tensor>& /*inputs*/) {
    return false;
  }
};

// A module exports this one symbol. Raise its version with every change to this header, so that
// a stale module is refused.
extern "C" __attribute__((visibility("default"))) void infermeter_open_backend_v7(
    const std::string& library, std::unique_ptr<Backend>& backend);
constexpr const char* backend_entry_point = "infermeter_open_backend_v7";

}  // namespace infermeter
