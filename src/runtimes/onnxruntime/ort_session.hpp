#pragma once

#include <memory>
#include <vector>

#include <onnxruntime_cxx_api.h>

#include "runtimes/onnxruntime/ort_accelerator.hpp"
#include "runtimes/profiling.hpp"

namespace infermeter::ort {

// Without an accelerator, the session runs on the CPU.
std::unique_ptr<Session> open_session(const Ort::Env& env, std::unique_ptr<Accelerator> accelerator,
                                      const RequestedSettings& settings,
                                      const std::vector<TensorSpec>& inputs);

std::unique_ptr<ProfiledSession> open_profiled_session(const Ort::Env& env,
                                                       std::unique_ptr<Accelerator> accelerator,
                                                       const RequestedSettings& settings,
                                                       const std::vector<TensorSpec>& inputs,
                                                       bool with_graph);

}  // namespace infermeter::ort
