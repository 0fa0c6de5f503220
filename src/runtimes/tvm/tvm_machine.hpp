#pragma once

#include "runtimes/tvm/tvm_api.hpp"

namespace infermeter::tvm_runtime {

// A Machine is a compiled model in Relax's virtual machine, with its tensors. The same calls drive
// it here and on a server, and they throw ffi::Error.
class Machine {
 public:
  // For a server's library, `device` is that server's.
  Machine(const ffi::Module& library, DLDevice device, const RequestedSettings& settings,
          const std::vector<TensorSpec>& inputs);

  EffectiveSettings settings() const { return effective_; }
  void copy_in(const std::vector<Tensor>& inputs);
  // Hands the inputs to the model. Here it keeps them, so that later values reach it too, but a
  // server copies them.
  void bind_inputs();
  void run() {
    forget_outputs();
    invoke_(entry_);
    wait();
  }
  // Drops the outputs, so that the pool can use the same buffers again.
  void forget_outputs() { results_.clear(); }
  void copy_out();
  std::vector<Tensor> outputs();
  void wait();

  const ffi::Module& module() const { return module_; }
  const ffi::String& entry() const { return entry_; }
  ffi::Function function(const char* name) const { return module_->GetFunction(name).value(); }

 private:
  void locate_outputs(const std::vector<int>& path);

  DLDevice device_;
  std::vector<std::string> names_;
  ffi::String entry_ = "main";
  ffi::Module module_;
  ffi::Function invoke_ = function("invoke_stateful");
  ffi::Function synchronise_ = global("runtime.Device_StreamSync");
  ffi::Function from_bytes_ = global("runtime.TVMTensorCopyFromBytes");
  ffi::Function to_bytes_ = global("runtime.TVMTensorCopyToBytes");
  std::vector<ffi::Tensor> inputs_;
  std::vector<ffi::Any> results_;
  std::vector<HostOutput> copies_;
  EffectiveSettings effective_;
};

// A server's devices have the types of this machine's, plus a multiple of this.
constexpr int types_per_server = 128;

}  // namespace infermeter::tvm_runtime
