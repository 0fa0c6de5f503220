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

// Reads the model and sizes it for these inputs. Open sizes stay open if the settings say so.
Owned<ov_model_t> read_model(const Api& api, const ov_core_t* core,
                             const RequestedSettings& settings,
                             const std::vector<TensorSpec>& inputs);

// A decoder needs these parts of its loaded model.
struct DecoderRequest {
  LoadedModel& model;
  ov_infer_request_t* request;
  const ov_compiled_model_t* compiled;
};
std::unique_ptr<Decoder> make_decoder(const Api& api, DecoderRequest request,
                                      const GenerationPlan& plan);

// OpenVINO's counters hold each node's mean since loading, in whole microseconds.
struct Counters {
  std::vector<Kernel> kernels;
  std::vector<double> mean_us;
  std::int64_t calls = 0;
};
Counters read_counters(const Api& api, const ov_infer_request_t* request, std::int64_t calls);

// Profiles the calls between two readings.
KernelProfile profile_between(const Counters& before, const Counters& after);

// Only this graph tells which of the file's nodes each of OpenVINO's own stands for.
ExecutedGraph runtime_graph(const Api& api, const ov_compiled_model_t* compiled);
// Returns the type that a model's state is kept in, if that graph tells it.
DType state_type(const Api& api, const ov_compiled_model_t* compiled);

}  // namespace infermeter::openvino
