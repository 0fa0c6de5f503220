#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include <onnxruntime_cxx_api.h>

#include "base/system/files.hpp"
#include "base/warning.hpp"
#include "runtimes/backend.hpp"
#include "runtimes/onnxruntime/ort_accelerator.hpp"
#include "runtimes/profiling.hpp"

namespace infermeter::ort {

enum class Profiling { off, on, with_graph };

// `library` is ONNX Runtime's own. Without an accelerator, the model runs on the CPU.
std::unique_ptr<ProfiledModel> load_model(const Ort::Env& env, const std::string& library,
                                          std::unique_ptr<Accelerator> accelerator,
                                          const RequestedSettings& settings,
                                          const std::vector<TensorSpec>& inputs,
                                          Profiling profiling);

Ort::Value make_tensor(OrtAllocator* allocator, DType dtype, const Shape& shape);

// A decoder needs these parts of its loaded model.
struct DecoderSession {
  Ort::Session& session;
  std::function<OrtAllocator*(const std::string& input)> allocator_for;
  std::function<void(Ort::IoBinding&)> run;
};
std::unique_ptr<Decoder> make_decoder(DecoderSession session, const GenerationPlan& plan);

// Turns one of ONNX Runtime's messages into one line: the cause, without its source locations.
std::string explain(const std::string& message);

// Turns the thread count and each `--option` into session options. Unknown ones go to
// `of_provider`, if there is one. `library` is ONNX Runtime's own. Doubts are added to `warnings`.
Ort::SessionOptions make_session_options(const RequestedSettings& settings,
                                         const std::string& library, ProviderOptions* of_provider,
                                         std::vector<Warning>& warnings);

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
