#pragma once

#include <vector>

#include "runtimes/openvino/ov_api.hpp"

namespace infermeter::openvino {

// Reads the model and sizes it for these inputs. Open sizes stay open if the settings say so.
Owned<ov_model_t> read_model(const Api& api, const ov_core_t* core,
                             const RequestedSettings& settings,
                             const std::vector<TensorSpec>& inputs);

}  // namespace infermeter::openvino
