#pragma once

#include <memory>
#include <string>
#include <vector>

#include "runtimes/backend.hpp"
#include "runtimes/openvino/ov_api.hpp"
#include "runtimes/profiling.hpp"

namespace infermeter::openvino {

// "gpu:1" is OpenVINO's "GPU.1".
std::string device_name_of(const RequestedSettings& settings);

// With a `cache` folder, the compiled model is kept there and taken from there.
std::unique_ptr<ProfiledModel> load_model(const Api& api, const std::string& cache,
                                          const RequestedSettings& settings,
                                          const std::vector<TensorSpec>& inputs,
                                          bool with_graph = false);

}  // namespace infermeter::openvino
