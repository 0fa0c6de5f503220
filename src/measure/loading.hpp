#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "base/system/files.hpp"
#include "measure/worker_client.hpp"
#include "record/job.hpp"

// The one way in which a model gets into a worker.
namespace infermeter {

struct OpenWorker {
  std::unique_ptr<WorkerClient> process;
  RuntimeBuild runtime;
};

// Starts a worker, on that core if one is given, and opens the point's runtime in it.
OpenWorker open_worker(const Launcher& launcher, const Point& point, const Method& method,
                       std::optional<int> core = {});

// Opens it in a worker that has been started already, as another thread may.
RuntimeBuild open_runtime(Worker& worker, const Point& point, const Method& method);

// Brings a subject's inputs and model into an open worker, in place of any model that it holds.
class Loading {
 public:
  // In a pipeline, `threads` is for the stages that take all cores.
  Loading(const Subject& subject, const Method& method, int threads);

  const RequestedSettings& settings() const { return settings_; }

  // Returns the time that it took, if the runtime had anything to compile.
  std::optional<Duration> compile(Worker& worker) const;

  // Fails if the runtime reports other settings than were requested.
  LoadReport load(Worker& worker) const;
  void load_profiled(Worker& worker, bool with_graph) const;

  // Makes the model's first call. If that fails, the error names the generated inputs.
  Block run_first(Worker& worker) const;

  // Gives a loaded model's generated inputs other values. Returns false if it has none.
  bool vary_inputs(Worker& worker, std::uint64_t variant) const;

 private:
  void clear_and_make_inputs(Worker& worker) const;
  LoadReport load_pipeline(Worker& worker) const;

  RequestedSettings settings_;
  Duration compile_timeout_;
  std::vector<MemoryFile> input_files_;
  std::vector<InputRequest> inputs_;
  std::optional<std::string> calls_file_;
  std::vector<StageRequest> stages_;
};

}  // namespace infermeter
