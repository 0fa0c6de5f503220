#pragma once

#include <vector>

#include "base/system/files.hpp"
#include "record/job.hpp"
#include "worker/protocol.hpp"

namespace infermeter {

// What a worker is to open for the point.
RuntimeChoice choice_of(const Point& point, const Method& method);

// Brings a subject's inputs and model into a worker whose runtime is open.
class Loading {
 public:
  Loading(const Subject& subject, const Method& method, int threads);

  const RequestedSettings& settings() const { return settings_; }
  void make_inputs(Worker& worker) const { worker.make_inputs(inputs_); }
  // Other values for the generated inputs of a loaded model. False if it has none.
  bool vary_inputs(Worker& worker, std::uint64_t variant) const;
  // Fails if the runtime reports other settings than were requested.
  LoadReport load(Worker& worker) const;
  // A model's first inference, whose failure may be the fault of generated inputs.
  Block run_first(Worker& worker) const;

 private:
  RequestedSettings settings_;
  std::vector<MemoryFile> input_files_;
  std::vector<InputRequest> inputs_;
};

}  // namespace infermeter
