#pragma once

#include <tvm/ffi/container/shape.h>
#include <tvm/ffi/container/tensor.h>
#include <tvm/ffi/extra/module.h>
#include <tvm/ffi/function.h>

#include <functional>
#include "runtimes/support.hpp"

namespace infermeter::tvm_runtime {

namespace ffi = ::tvm::ffi;

inline ffi::Function global(const char* name) { return ffi::Function::GetGlobalRequired(name); }

std::string explain(const ffi::Error& error);
RuntimeBuild describe_library(const std::string& library);

// Lists the CPU, and each accelerator for which `exists` holds.
std::vector<std::string> list_devices(const std::function<bool(const RequestedSettings&)>& exists);
std::optional<DLDevice> device_of(const RequestedSettings& settings);
// `device` may be on a server.
ffi::Any attribute(DLDevice device, int kind);
Placement identify_device(DLDevice device, const RequestedSettings& settings);
// Refuses a precision or options, since only the compiler can apply them.
void require_as_compiled(const RequestedSettings& settings);

}  // namespace infermeter::tvm_runtime
