#include "runtimes/tvm/tvm_machine.hpp"

namespace infermeter::tvm_runtime {
namespace {

// DLPack and our types share their names.
DLDataType dlpack_type(DType dtype) {
  return ffi::StringToDLDataType(std::string(dtype_name(dtype)));
}

TensorSpec spec_of(const std::string& name, const ffi::Tensor& tensor) {
  const auto shape = tensor.shape();
  return {name,
          dtype_named(std::string(ffi::DLDataTypeToString(tensor.dtype()))),
          {shape.begin(), shape.end()}};
}

ffi::Module machine_in(const ffi::Module& library) {
  const auto load = library->GetFunction("vm_load_executable");
  if (!load) throw Failure("the module has no Relax executable");
  return (*load)().cast<ffi::Module>();
}

}  // namespace

Machine::Machine(const ffi::Module& library, DLDevice device, const RequestedSettings& settings,
                 const std::vector<TensorSpec>& inputs)
    : device_(device), names_(settings.outputs), module_(machine_in(library)) {
  constexpr int pooled = 2;
  const int type = device.device_type % types_per_server;
  if (type == kDLCPU) {
    function("vm_initialization")(type, 0, pooled);
  } else {
    function("vm_initialization")(type, device.device_id, pooled, static_cast<int>(kDLCPU), 0,
                                  pooled);
  }
  for (const TensorSpec& input : inputs) {
    inputs_.push_back(global("runtime.TVMTensorAllocWithScope")(
                          ffi::Shape(input.shape), dlpack_type(input.dtype), device, nullptr)
                          .cast<ffi::Tensor>());
    effective_.inputs.push_back(spec_of(input.name, inputs_.back()));
  }
  bind_inputs();
  // A kernel that was compiled for another device refuses these tensors.
  effective_.device = settings.device;
}

void Machine::bind_inputs() {
  std::vector<ffi::AnyView> arguments{entry_};
  arguments.insert(arguments.end(), inputs_.begin(), inputs_.end());
  ffi::Any nothing;
  function("set_input").CallPacked(arguments.data(), static_cast<int>(arguments.size()), &nothing);
}

void Machine::copy_in(const std::vector<Tensor>& inputs) {
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const std::string_view bytes = inputs[i].bytes.view();
    if (!bytes.empty())
      from_bytes_(inputs_[i], static_cast<void*>(const_cast<char*>(bytes.data())), bytes.size());
  }
  wait();
}

void Machine::copy_out() {
  if (results_.empty()) locate_outputs({});
  for (std::size_t i = 0; i < results_.size(); ++i) {
    std::string& bytes = copies_[i].bytes;
    if (!bytes.empty())
      to_bytes_(results_[i].cast<ffi::Tensor>(), static_cast<void*>(bytes.data()), bytes.size());
  }
  wait();
}

std::vector<Tensor> Machine::outputs() {
  copy_out();
  return tensors_of(copies_);
}

void Machine::wait() {
  if (device_.device_type != kDLCPU) synchronise_(device_, 0);
}

// The result is a tensor, or tuples of them. `path` leads into those.
void Machine::locate_outputs(const std::vector<int>& path) {
  const auto ask = [&](const char* name) {
    std::vector<ffi::AnyView> arguments{entry_};
    arguments.insert(arguments.end(), path.begin(), path.end());
    ffi::Any answer;
    function(name).CallPacked(arguments.data(), static_cast<int>(arguments.size()), &answer);
    return answer;
  };
  const int arity = ask("get_output_arity").cast<int>();
  for (int i = 0; i < arity; ++i) {
    std::vector<int> deeper = path;
    deeper.push_back(i);
    locate_outputs(deeper);
  }
  if (arity >= 0) return;
  const std::size_t position = results_.size();
  const std::string name =
      position < names_.size() ? names_[position] : fmt::format("output{}", position);
  const auto tensor = results_.emplace_back(ask("get_output")).as<ffi::Tensor>();
  copies_.resize(std::max(copies_.size(), results_.size()));
  copies_[position].size_for(tensor ? spec_of(name, *tensor) : TensorSpec{name});
}

}  // namespace infermeter::tvm_runtime
