#pragma once

#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/random.hpp"
#include "runtimes/backend.hpp"
#include "worker/workload.hpp"

namespace infermeter {

// This worker holds a runtime in its own process, and times it.
class RuntimeWorker final : public Worker {
 public:
  using OpenBackend = std::function<std::unique_ptr<Backend>(const RuntimeChoice&)>;

  RuntimeWorker(OpenBackend open_backend, Clock& clock, Probes probes = {});

  RuntimeBuild open(const RuntimeChoice& runtime) override;
  void make_inputs(const std::vector<InputRequest>& inputs) override;
  std::vector<std::string> devices() override { return backend().devices(); }
  Placement identify(const RequestedSettings& settings) override {
    return backend().identify(settings);
  }
  std::optional<Duration> compile(const RequestedSettings& settings, Duration timeout) override;
  LoadReport load(const RequestedSettings& settings) override;
  LoadReport load_pipeline(const std::vector<StageRequest>& stages) override;
  void use_data(const std::string& calls_file) override {
    calls_file_ = calls_file;
    feeder_.add(calls_file, loaded_model(), inputs_);
  }
  Block time_block(const BlockRequest& request) override;
  Served serve(const Traffic& traffic) override;
  std::int64_t peak_memory() override;
  TensorReport examine_tensors() override;
  std::vector<Tensor> outputs() override { return loaded_model().outputs(); }
  Scores score(const ScoreRequest& request) override;
  std::optional<std::vector<std::string>> cpu_nodes() override {
    return loaded_model().cpu_nodes();
  }
  void unload() override;
  LoadReport load_profiled(const RequestedSettings& settings, bool with_graph) override;
  void start_profile() override;
  KernelProfile take_profile() override;
  Platform server_platform() override { return dynamic_cast<RpcBackend&>(backend()).platform(); }

 private:
  using LoadModel = std::function<std::unique_ptr<LoadedModel>(const RequestedSettings&,
                                                               const std::vector<TensorSpec>&)>;

  LoadReport load_model(RequestedSettings settings, const LoadModel& open);
  std::unique_ptr<LoadedModel> open_model(const RequestedSettings& settings,
                                          const std::vector<Tensor>& inputs, const LoadModel& open);
  LoadReport finish_loading(LoadReport report, bool has_one_thread);
  Backend& backend_for(const RuntimeChoice& runtime);
  Backend& backend() {
    return backend_ != nullptr ? *backend_ : throw Failure("no runtime is open");
  }
  LoadedModel& loaded_model() { return model_ ? *model_ : throw Failure("no model is loaded"); }
  void add_copy();
  double time_copy_ms(const std::function<void()>& copy);

  OpenBackend open_backend_;
  Clock& clock_;
  Probes probes_;
  Random thinning_{0};
  std::vector<Duration> call_times_;
  std::map<std::string, std::shared_ptr<Backend>> backends_;  // The key is the runtime's name.
  Backend* backend_ = nullptr;
  std::vector<Tensor> inputs_;
  std::unique_ptr<LoadedModel> model_;
  Feeder feeder_;
  std::optional<Calls> calls_;
  // A copy of the model is loaded as the model was, in a worker that shares this one's runtimes.
  std::function<void(RuntimeWorker&)> load_copy_;
  std::optional<std::string> calls_file_;
  std::vector<std::unique_ptr<RuntimeWorker>> copies_;
};

}  // namespace infermeter
