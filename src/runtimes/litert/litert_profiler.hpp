#pragma once

#include "runtimes/litert/litert_api.hpp"
#include "runtimes/profiling.hpp"

namespace infermeter::litert {

// Stops the profiler. The events' tags last until it is started again.
std::vector<ProfilerEvent> take_events(const Api& api, Handle profiler);

// `operators` is how many the main graph has in the file.
KernelProfile profile_of(const std::vector<ProfilerEvent>& events, std::size_t main_graph,
                         std::size_t operators);

}  // namespace infermeter::litert
