#include <algorithm>

#include "base/json.hpp"
#include "base/machine/device_kind.hpp"
#include "base/system/cores.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "measure/worker_client.hpp"
#include "measure/worker_connection.hpp"

namespace infermeter {
namespace {

// `--timeout` is about the model. A short one must not fail the steps around it.
constexpr Duration housekeeping_timeout = std::chrono::seconds(10);

struct SharedProcess {
  WorkerConnection worker;
  int last_slot = 0;
  std::optional<std::string> ended_by;
};

class WorkerProcess final : public WorkerClient {
 public:
  explicit WorkerProcess(Duration timeout) : timeout_(timeout) {}
  WorkerProcess(const WorkerProcess&) = delete;
  WorkerProcess& operator=(const WorkerProcess&) = delete;

  ~WorkerProcess() override try {
    if (shared_.use_count() > 1) ask("leave", "freeing the model");
  } catch (const std::exception&) {
    return;  // The others learn of it at their next call.
  }

  RuntimeBuild open(const RuntimeChoice& runtime) override {
    if (!runtime.server)
      return call("open", runtime, "starting the runtime", std::max(timeout_, from_seconds(1)));
    join_others_of(runtime.server->target);
    return call("open", runtime, "waiting for the server",
                runtime.server->lease + 2 * runtime.server->timeout,
                "it is busy, or does not answer");
  }

  Platform server_platform() override { return ask("server_platform", "asking the server"); }

  void make_inputs(const std::vector<InputRequest>& inputs) override {
    ask("make_inputs", "making the inputs", inputs);
  }

  std::vector<std::string> devices() override { return ask("devices", "listing the devices"); }

  Placement identify(const RequestedSettings& settings) override {
    cause_of_crashes_ = kind_of_device(settings.device).cause_of_crashes;
    return ask("identify", "finding the device", settings);
  }

  std::optional<Duration> compile(const RequestedSettings& settings, Duration timeout) override {
    // Without anything to compile, a short timeout must not fail the call.
    const Json took = call("compile", settings, "compiling", std::max(timeout, from_seconds(1)),
                           "--compile-timeout");
    return took.get<std::optional<Duration>>();
  }

  LoadReport load(const RequestedSettings& settings) override {
    cause_of_crashes_ = kind_of_device(settings.device).cause_of_crashes;
    return call("load", settings, "loading the model", timeout_);
  }

  LoadReport load_pipeline(const std::vector<StageRequest>& stages) override {
    return call("load_pipeline", stages, "loading the stages", timeout_ * std::ssize(stages));
  }

  void use_data(const std::string& calls_file) override {
    ask("use_data", "opening the data", calls_file);
  }

  Block time_block(const BlockRequest& request) override {
    // The timeout starts where the block's last call is due to start.
    const Duration before_last_call =
        request.duration + request.period +
        longest_call_ * (request.discarded_calls + request.min_calls - 1);
    // A server makes one more call, whose length is not known the first time.
    const Duration untimed = longest_call_ > Duration{} ? longest_call_ : timeout_;
    Block block = call("time_block", request, "an inference",
                       timeout_ + before_last_call + (is_over_rpc_ ? untimed : Duration{}));
    for (const Duration sample : block.samples) longest_call_ = std::max(longest_call_, sample);
    if (longest_call_ > timeout_) throw_timeout("an inference", timeout_, "--timeout");
    return block;
  }

  // A gap between two requests is hardly ever twenty times the mean.
  Served serve(const Traffic& traffic) override {
    const Duration gaps =
        from_seconds(traffic.per_s ? 20 * traffic.min_requests / *traffic.per_s : 0);
    return call("serve", traffic, "serving requests",
                timeout_ * (traffic.concurrency + 1) + traffic.duration + gaps +
                    longest_call_ * (traffic.min_requests + 4));
  }

  std::int64_t peak_memory() override { return ask("peak_memory", "reading its memory"); }

  TensorReport examine_tensors() override { return ask("examine_tensors", "copying tensors"); }

  std::vector<Tensor> outputs() override { return ask("outputs", "copying tensors"); }

  Scores score(const ScoreRequest& request) override {
    return call("score", request, "an inference", timeout_);
  }

  std::optional<std::vector<std::string>> cpu_nodes() override {
    // A backend may have to load and run the model again.
    return call("cpu_nodes", nullptr, "finding where the model runs",
                2 * timeout_ + housekeeping_timeout)
        .get<std::optional<std::vector<std::string>>>();
  }

  void unload() override {
    ask("unload", "freeing the model");
    longest_call_ = {};
  }

  LoadReport load_profiled(const RequestedSettings& settings, bool with_graph) override {
    return call("load_profiled", {{"settings", settings}, {"with_graph", with_graph}},
                "loading the model for profiling", 2 * timeout_);
  }

  void start_profile() override { ask("start_profile", "starting the profiler"); }

  KernelProfile take_profile() override { return ask("take_profile", "reading the profile"); }

  // A worker that waits for a server uses no CPU anyway.
  void suspend() override {
    if (!is_over_rpc_) process().suspend();
  }
  void resume() override {
    if (!is_over_rpc_) process().resume();
  }

  // Field 39 of proc(5)'s stat. The fields from 3 on follow the name, which is in brackets.
  std::optional<int> last_core() override {
    if (is_over_rpc_) return std::nullopt;
    const std::string stat = read_text(fmt::format("/proc/{}/stat", process().id()));
    const std::vector<std::string> fields = split(stat.substr(stat.rfind(')') + 1), ' ');
    return fields.size() > 37 ? std::optional(std::stoi(fields[37])) : std::nullopt;
  }

  void confine_to(const std::vector<int>& cores) override {
    confine_to_cores(process().id(), cores);
  }

 private:
  [[noreturn]] static void throw_timeout(std::string_view activity, Duration limit,
                                         std::string_view flag) {
    throw Failure("timed out: {} did not finish within {} ({})", activity, format_duration(limit),
                  flag);
  }

  Json call(std::string_view name, Json argument, std::string_view activity, Duration timeout,
            std::string_view flag = "--timeout") {
    if (shared_->ended_by)
      throw Failure("it shared its server with a point that failed: {}", *shared_->ended_by);
    process().clear_log();
    try {
      return shared_->worker.call(name, {{"slot", slot_}, {"value", std::move(argument)}}, activity,
                                  timeout);
    } catch (const WorkerCrashed& crash) {
      shared_->ended_by = crash.what();
      if (cause_of_crashes_.empty()) throw;
      throw WorkerCrashed("{}; {}", crash.what(), cause_of_crashes_);
    } catch (const ChannelTimeout&) {
      shared_->ended_by = "it timed out";
      throw_timeout(activity, flag == "--timeout" ? timeout_ : timeout, flag);
    }
  }

  // Makes a call that does not run the model.
  Json ask(std::string_view name, std::string_view activity, Json argument = nullptr) {
    return call(name, std::move(argument), activity, timeout_ + housekeeping_timeout);
  }

  // A server takes one connection at a time, so the models of a comparison share a process.
  void join_others_of(const std::string& server) {
    thread_local std::map<std::string, std::weak_ptr<SharedProcess>> connected;
    is_over_rpc_ = true;
    if (const auto others = connected[server].lock(); others && !others->ended_by) shared_ = others;
    connected[server] = shared_;
    slot_ = ++shared_->last_slot;
  }

  ChildProcess& process() { return shared_->worker.process(); }

  std::shared_ptr<SharedProcess> shared_ = std::make_shared<SharedProcess>();
  int slot_ = 0;
  bool is_over_rpc_ = false;
  std::string_view cause_of_crashes_;
  Duration timeout_;
  Duration longest_call_{};
};

}  // namespace

std::unique_ptr<WorkerClient> launch_worker_process(Duration timeout) {
  return std::make_unique<WorkerProcess>(timeout);
}

}  // namespace infermeter
