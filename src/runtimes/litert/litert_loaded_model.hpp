#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "runtimes/backend.hpp"
#include "runtimes/litert/litert_api.hpp"
#include "runtimes/profiling.hpp"

namespace infermeter::litert {

// Under `tracing`, what an accelerator leaves stays as the file's own operators.
enum class Profiler { off, on, tracing };

// `folder` has the accelerators' libraries.
std::unique_ptr<ProfiledModel> load_model(const Api& api, const std::string& folder,
                                          const RequestedSettings& settings,
                                          const std::vector<TensorSpec>& inputs,
                                          Profiler profiler = Profiler::off);

// Returns the cause of a failure from what LiteRT printed, or else `fallback`.
std::string explain(const std::string& log, const std::string& fallback);

bool uses_xnnpack(const RequestedSettings& settings);
bool uses_gpu(const RequestedSettings& settings);
Owned make_options(const Api& api, const RequestedSettings& settings, Profiler profiler);

// Stops the profiler. The events' tags last until it is started again.
std::vector<ProfilerEvent> take_events(const Api& api, Handle profiler);

// `operators` is how many the main graph has in the file.
KernelProfile profile_of(const std::vector<ProfilerEvent>& events, std::size_t main_graph,
                         std::size_t operators);

// These functions make changed copies of a TFLite file that has passed the verifier.

using Bytes = std::vector<std::uint8_t>;

// The operators of each of the graph's `outputs` get a tensor of their own, and a CAST to its own
// type copies that.
Bytes with_copies(Bytes bytes, std::size_t graph_index, const std::vector<int>& outputs);

// The graph becomes the last signature. A file that had none gets one for its first graph too.
Bytes with_signature(const Bytes& bytes, std::size_t graph_index);

}  // namespace infermeter::litert
