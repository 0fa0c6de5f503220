#pragma once

#include <memory>
#include <vector>

#include <onnxruntime_cxx_api.h>

#include "runtimes/onnxruntime/ort_accelerator.hpp"
#include "runtimes/profiling.hpp"

namespace infermeter::ort {

enum class Profiling { off, on, with_graph };

// `library` is ONNX Runtime's own. Without an accelerator, the model runs on the CPU.
std::unique_ptr<ProfiledModel> load_model(const Ort::Env& env, const std::string& library,
                                          std::unique_ptr<Accelerator> accelerator,
                                          const RequestedSettings& settings,
                                          const std::vector<TensorSpec>& inputs,
                                          Profiling profiling);

}  // namespace infermeter::ort
