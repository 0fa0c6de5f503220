#pragma once

#include "runtimes/openvino/ov_api.hpp"
#include "runtimes/profiling.hpp"

namespace infermeter::openvino {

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

}  // namespace infermeter::openvino
