#pragma once

#include <memory>
#include <vector>

#include <onnxruntime_cxx_api.h>

#include "runtimes/backend.hpp"
#include "runtimes/onnxruntime/ort_accelerator.hpp"

namespace infermeter::ort {

// Without an accelerator, the session runs on the CPU.
std::unique_ptr<Session> open_session(const Ort::Env& env, std::unique_ptr<Accelerator> accelerator,
                                      const RequestedSettings& settings,
                                      const std::vector<TensorSpec>& inputs);

}  // namespace infermeter::ort
