#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.hpp"
#include "base/json_fwd.hpp"
#include "base/machine/kernel_profile.hpp"
#include "base/tensors/input_plan.hpp"
#include "runtimes/backend.hpp"
#include "runtimes/rpc.hpp"
#include "worker/probes.hpp"

// What a worker can be asked. On the wire each call is the CBOR message {version, call, argument},
// answered by {result} or {error}.
namespace infermeter {

constexpr int protocol_version = 12;

struct RuntimeChoice {
  std::string name;
  std::optional<std::string> path;
  std::optional<RpcServer> server;
};

struct InputRequest {
  InputPlan plan;
  // Has a given tensor's bytes, which would be slow to send and would linger in the worker's
  // memory.
  std::optional<std::string> file;
};

struct StageRequest {
  std::string name;
  int calls = 1;
  RuntimeChoice runtime;
  RequestedSettings settings;
  std::vector<std::string> inputs;  // It takes so many of the worker's, under these names.
  std::optional<std::string> calls_file;
};

struct LoadReport {
  Duration load_time{};
  std::int64_t baseline_bytes = 0;
  std::int64_t loaded_bytes = 0;
  EffectiveSettings settings;
  std::optional<RemoteUse> remote;
  // Only a pipeline has these. The second names all of its runtimes.
  std::vector<EffectiveSettings> stages;
  std::optional<RuntimeBuild> runtimes;
};

// A block ends after both `duration` and `min_calls`. With a `period`, each call waits until its
// frame is due, and the block has the frames that are due within `duration`.
struct BlockRequest {
  Duration duration{};
  int min_calls = 1;
  int discarded_calls = 0;  // Run first, and not timed.
  int max_samples = 1;      // Of more calls than this, a random choice is reported.
  Duration period{};
  Duration first_due{};
  bool probes = false;  // A tight loop in the worker's own process then has stretches.
  // Each timed call then gets the next call of the data set, from this one on, if there is a set.
  std::optional<std::int64_t> first_of_data;
  bool prompts_only = false;  // A language model's calls then end with the first token.
};

// These are the times of one generation.
struct TokenTimes {
  Duration first{};
  Duration later{};                // This is the sum over the other tokens.
  Duration outside_runtime{};      // So much of that sum was our own work.
  std::vector<Duration> by_depth;  // Each of `depth_ranges` has the mean time of a token.
};

// The calls of a few milliseconds, and the probes that followed them.
struct Stretch : ProbeTimes {
  Duration call{};  // This is their median, less what a model of one thread waited for its core.
  bool waited = false;
};

struct Block {
  std::vector<Duration> samples;
  std::int64_t calls = 0;
  Duration wall_time{};
  Duration cpu_time{};
  Duration time_preempted{};
  Duration start{};
  Duration end{};            // A paced block ends when the next frame is due.
  std::int64_t late = 0;     // Frames that were not done when the next was due.
  std::int64_t dropped = 0;  // Those that a newer one had replaced before they could start.
  // These cover all of the timed calls, and not only the samples.
  Duration fastest{};
  Duration slowest{};
  Duration total{};
  std::vector<Stretch> stretches;
  // The first call at a new size is made twice. Its time is here, and in no other figure.
  std::vector<Duration> first_calls;
  std::vector<Duration> stage_times;    // Each stage of a pipeline has its total.
  std::vector<TokenTimes> generations;  // A language model has these for some of its calls.
  Duration prompt_time{};               // All its calls took this long to their first tokens.

  // Adds a later block's calls and times.
  void extend(const Block& later);
};

// Requests for so many copies of the model, each on a thread of its own. They end after both
// `duration` and `min_requests`.
struct Traffic {
  int concurrency = 1;
  std::optional<double> per_s;  // Without a rate, each copy gets its next request when it is free.
  std::uint64_t seed = 0;
  Duration backlog{};  // The first request has been due for this long.
  Duration duration{};
  int min_requests = 1;
  int max_samples = 1;
};

struct Served {
  Block responses;     // Each time counts from when its request was due.
  Duration busy{};     // The calls themselves took this long.
  Duration backlog{};  // The next request has been due for this long.
};

// This is what a language model's last call made.
struct Generated {
  std::vector<std::int64_t> token_ids;  // They are the first sequence's.
  bool logits_for_all_positions = false;
  std::int64_t cache_bytes = 0;
};

// A language model is to score so many positions after its prompt. Each position has a token for
// each sequence to go on with. Without any, the model takes its likeliest, or with a seed draws
// one.
struct ScoreRequest {
  std::int64_t positions = 0;
  std::vector<std::vector<std::int64_t>> tokens;
  std::optional<std::uint64_t> seed;
};

struct Scores {
  std::vector<Tensor> logits;  // Each position has these, and the tokens that followed.
  std::vector<std::vector<std::int64_t>> tokens;
};

struct TensorReport {
  std::vector<std::string> input_digests;
  std::vector<TensorSpec> outputs;
  std::vector<std::string> non_finite_outputs;
  std::int64_t input_bytes = 0;
  std::int64_t output_bytes = 0;
  double copy_in_ms = 0;
  double copy_out_ms = 0;
  std::optional<std::string> non_finite_digest;
  std::optional<Generated> generated;
};

// One launch of a runtime. The calls come in this order, `time_block` many times, and some not at
// all.
class Worker {
 public:
  virtual ~Worker() = default;

  virtual RuntimeBuild open(const RuntimeChoice& runtime) = 0;
  virtual std::vector<std::string> devices() = 0;
  virtual Placement identify(const RequestedSettings& settings) = 0;
  // After `load`, it replaces the values of the loaded model's inputs.
  virtual void make_inputs(const std::vector<InputRequest>& inputs) = 0;
  // How long it took, if there was anything to compile.
  virtual std::optional<Duration> compile(const RequestedSettings& settings, Duration timeout) = 0;
  virtual LoadReport load(const RequestedSettings& settings) = 0;
  // This replaces `load` and `use_data`, and opens any further runtimes in the same process.
  virtual LoadReport load_pipeline(const std::vector<StageRequest>& stages) = 0;
  // Gives the loaded model a data set, for the blocks that ask for one.
  virtual void use_data(const std::string& calls_file) = 0;
  virtual Block time_block(const BlockRequest& request) = 0;
  // Loads the further copies that it needs, which stay.
  virtual Served serve(const Traffic& traffic) = 0;
  virtual std::int64_t peak_memory() = 0;
  // The transfer pass. It allocates, so it comes after `peak_memory`.
  virtual TensorReport examine_tensors() = 0;
  virtual std::vector<Tensor> outputs() = 0;
  virtual Scores score(const ScoreRequest& request) = 0;
  virtual std::optional<std::vector<std::string>> cpu_nodes() = 0;
  // Frees the model. The calls from `make_inputs` on may then come again.
  virtual void unload() = 0;

  // This replaces `load`. The other two come before and after the blocks that are to be profiled.
  virtual LoadReport load_profiled(const RequestedSettings& settings, bool with_graph);
  virtual void start_profile();
  virtual KernelProfile take_profile();

  // Returns the platform of the server that `open` named.
  virtual Platform server_platform();
};

INFERMETER_DECLARE_JSON(RuntimeChoice);
INFERMETER_DECLARE_JSON(RuntimeBuild);
INFERMETER_DECLARE_JSON(RequestedSettings);
INFERMETER_DECLARE_JSON(InputRequest);
INFERMETER_DECLARE_JSON(StageRequest);
INFERMETER_DECLARE_JSON(LoadReport);
INFERMETER_DECLARE_JSON(BlockRequest);
INFERMETER_DECLARE_JSON(Block);
INFERMETER_DECLARE_JSON(Traffic);
INFERMETER_DECLARE_JSON(Served);
INFERMETER_DECLARE_JSON(Generated);
INFERMETER_DECLARE_JSON(ScoreRequest);
INFERMETER_DECLARE_JSON(Scores);
INFERMETER_DECLARE_JSON(TensorReport);

// Returns the worker's answer to one message.
std::string answer(Worker& worker, const std::string& message);

// The workers of one process. It has several only so that they can share a server's connection.
struct WorkerSlots {
  std::function<std::unique_ptr<Worker>()> make;
  std::map<int, std::unique_ptr<Worker>> in_use;
};
std::string answer(WorkerSlots& slots, const std::string& message);
using Dispatch = std::function<Json(const std::string& call, const Json& argument)>;
std::string answer_with(const std::string& message, const Dispatch& dispatch);

}  // namespace infermeter
