#pragma once

#include <map>
#include <memory>
#include <vector>

#include "runtimes/llama.cpp/llama_api.hpp"
#include "runtimes/profiling.hpp"

namespace infermeter::llama {

// Without a device, the model runs on the CPU.
std::unique_ptr<ProfiledModel> load_model(const Api& api, ggml_backend_dev_t device,
                                          const RequestedSettings& settings, bool is_profiled);

// Sets the parameters that each --option names.
void apply_options(const RequestedSettings& settings, llama_model_params& model,
                   llama_context_params& context);

// llama.cpp computes its graph node by node, if it has a function to call before and after each.
class Profiler {
 public:
  Profiler(const Api& api, llama_context_params& context);

  void start() { writer_.emplace(); }
  void end_call();
  KernelProfile finish() { return writer_.value().finish(0); }

 private:
  void note(const ggml_tensor& node, Duration time);

  const Api& api_;
  std::optional<ProfileWriter> writer_;
  Duration node_start_{};
  std::string module_;
  // The nodes of one name are added up, also over the parts of a long prompt.
  std::vector<std::pair<Kernel, double>> call_;
  std::map<std::string, std::size_t> positions_;
};

}  // namespace infermeter::llama
