#pragma once

#include <onnxruntime_cxx_api.h>

#include "base/system/files.hpp"
#include "runtimes/profiling.hpp"

namespace infermeter::ort {

// ONNX Runtime's profiler writes one file of all calls when it is ended.
class Profiler {
 public:
  Profiler(Ort::SessionOptions& options, bool with_graph);
  // Call this once the session is made. It unlinks the files, since a worker's end is abrupt.
  void take_files();
  KernelProfile finish(Ort::Session& session, std::int64_t skipped_calls);

 private:
  std::optional<TemporaryFolder> folder_{std::in_place};
  FileDescriptor events_;
  ExecutedGraph graph_;
};

}  // namespace infermeter::ort
