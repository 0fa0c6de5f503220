#pragma once

#include <memory>
#include <vector>

#include <executorch/runtime/core/event_tracer.h>

#include "runtimes/profiling.hpp"

namespace infermeter::et {

namespace runtime = ::executorch::runtime;

std::unique_ptr<ProfiledModel> load_model(const RequestedSettings& settings,
                                          const std::vector<TensorSpec>& inputs, int threads,
                                          bool is_profiled);

// A tracer gets each of the program's operators, and each kernel within a delegate that tells them.
class Tracer : public runtime::EventTracer {
 public:
  // The calls before this are a warm-up.
  virtual void start() = 0;
  virtual KernelProfile finish() = 0;
};

std::unique_ptr<Tracer> make_tracer();

}  // namespace infermeter::et
