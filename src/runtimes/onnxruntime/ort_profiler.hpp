#pragma once

#include <onnxruntime_cxx_api.h>

#include "base/system/files.hpp"
#include "runtimes/profiling.hpp"

namespace infermeter::ort {

// ONNX Runtime's profiler, which writes one file of all calls when it is ended.
class Profiler {
 public:
  Profiler(Ort::SessionOptions& options, bool with_graph);
  // Once the session is made. From here on no file has a name, since a worker's end is abrupt.
  void take_files();
  KernelProfile finish(Ort::Session& session, std::int64_t skipped_calls);

 private:
  std::optional<TemporaryFolder> folder_{std::in_place};
  FileDescriptor events_;
  ExecutedGraph graph_;
};

}  // namespace infermeter::ort
