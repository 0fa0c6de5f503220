#pragma once

#include <memory>
#include <vector>

#include <onnxruntime_cxx_api.h>

#include "runtimes/backend.hpp"

namespace infermeter::ort {

std::unique_ptr<Session> open_session(const Ort::Env& env, const RequestedSettings& settings,
                                      const std::vector<TensorSpec>& inputs);

}  // namespace infermeter::ort
