#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <fmt/format.h>

#include "base/clock.hpp"
#include "base/json.hpp"
#include "base/machine/machine_state.hpp"
#include "base/machine/placement.hpp"
#include "base/machine/platform.hpp"
#include "base/machine/remote_use.hpp"
#include "base/tensors/tensor.hpp"
#include "base/warning.hpp"
#include "record/generation.hpp"
#include "record/job.hpp"
#include "record/layers.hpp"
#include "record/point.hpp"
#include "record/quantities.hpp"

// The members are the fields of the public JSON, which docs/reference/records.md defines.
namespace infermeter {

enum class Status { ok, failed, invalid };
INFERMETER_DECLARE_JSON(Status);
std::string_view status_name(Status status);

struct RuntimeIdentity {
  std::string name;
  std::optional<std::string> version;
  std::optional<std::string> library;
  std::optional<std::string> build;
  std::map<std::string, std::string> settings;  // It read these back, besides the axes.
};
INFERMETER_DECLARE_JSON(RuntimeIdentity);

struct InputRecord {
  std::string name;
  DType dtype = DType::unknown;
  Shape shape;
  std::string source;
  std::optional<std::string> digest;
};

struct Latency : Spread {
  double median = 0;
  double ci_low = 0;
  double ci_high = 0;
  int launches = 0;
  std::string interval_from;  // "launches" or "blocks".
  double stddev = 0;
  double min = 0;
};

struct Memory {
  double baseline = 0;
  double loaded = 0;
  double peak = 0;
};
INFERMETER_DECLARE_JSON(Memory);

struct Transfer {
  std::optional<double> input;
  std::optional<double> output;
  std::int64_t input_bytes = 0;
  std::optional<std::int64_t> output_bytes;
  std::optional<double> input_gb_per_s;
  std::optional<double> output_gb_per_s;
};

struct OutputError {
  std::string name;
  std::optional<bool> passed;
  std::optional<double> relative_error;
  std::optional<double> steps;
};

struct OutputCheck {
  std::string reference;
  std::optional<bool> passed;
  std::optional<double> max_relative_error;
  std::optional<double> tolerance;
  std::optional<std::string> reason;  // A check that passed has no reason.
  std::vector<OutputError> outputs;
};
INFERMETER_DECLARE_JSON(OutputCheck);

struct OutputSimilarity {
  std::string name;
  double cosine = 0;
  std::optional<double> sqnr_db;  // It is absent without any noise, or any signal.
};

struct SampleCosine {
  std::string sample;
  double cosine = 0;
};

struct Similarity {
  double cosine = 0;  // The mean over the samples, of the worst output.
  std::vector<OutputSimilarity> outputs;
  std::optional<double> worst_cosine;
  std::optional<double> top1_agreement;
  std::vector<SampleCosine> worst_samples;  // Only the samples of a data set have names.
  std::optional<double> kl_divergence;  // A language model has this mean, in nats for each token.
};
INFERMETER_DECLARE_JSON(Similarity);

// A call and each of the probes took this long when they were least disturbed.
struct CalmTimes {
  double call = 0;
  double clock_probe = 0;
  double compute_probe = 0;
  double memory_probe = 0;

  // Keeps the lower of each pair of times.
  void lower_to(const CalmTimes& other);
};

// One unit of evidence: a launch, or a stretch of one where launching again is too dear.
struct Round {
  double start_s = 0;
  double median_ms = 0;
  std::vector<Duration> samples;  // These are raw and in order. JSON calls them `samples_ns`.
  std::optional<int> visit;
  std::optional<double> reference_ms;  // The reference network took this.
  // These cover all of the round's timed calls, of which `samples` may be a random choice.
  std::optional<double> min_ms;
  std::optional<double> max_ms;
  std::optional<double> mean_ms;
  std::optional<std::int64_t> calls;
  std::optional<CalmTimes> calm_ms;   // Only a round on a CPU has these.
  std::optional<TokenLevels> tokens;  // Only a language model has these.
};
INFERMETER_DECLARE_JSON(Round);

struct VisitCosts {
  std::string started_at;
  bool fresh_worker = true;
  double load_ms = 0;
  double first_run_ms = 0;
  Memory memory_mb;
  bool has_costs = true;  // Otherwise the three above are null.
};

// What a sweep knows of a point.
struct SweepState {
  std::string point;  // This is the point's identity.
  std::vector<VisitCosts> visits;
  int planned_visits = 0;
  bool revisited = false;  // One of those was added because of a disturbance.
  // `corrected_ms` is the product of the last two. The store fills in the last.
  std::optional<std::string> reference;
  std::string reference_identity;
  std::optional<double> ratio;
  std::optional<double> reference_ms;
};

// What a measurement and the history of its machine say of that machine's speed.
struct Speed {
  std::string machine;  // Records that share this share a history.
  bool by_turns = false;
  // This is the median's interval from the launches alone.
  double own_low = 0;
  double own_high = 0;
  std::optional<double> probe_ms;
  std::optional<double> ratio;  // This is the undisturbed latency over `probe_ms`.
  std::optional<double> memory_probe_ms;

  // record/history.hpp sets the rest.
  std::optional<double> usual_probe_ms;
  std::optional<double> corrected_low;
  std::optional<double> corrected_high;
  // The bounds of the latency's figures reach at least to these multiples of them.
  double wander_low = 1;
  double wander_high = 1;
  int history = 0;  // It has measurements from so many different seconds.
  double history_s = 0;
};

struct Conditions {
  MachineState before;
  MachineState after;
  std::map<std::string, double> pinned_mhz;
};
INFERMETER_DECLARE_JSON(Conditions);

// What was measured, how and where.
struct Setup {
  ModelIdentity model;
  RuntimeIdentity runtime;
  std::string device;
  std::string precision;
  std::int64_t batch = 1;
  int threads = 1;
  std::string target;
  std::optional<std::string> sizes;     // A file with open sizes ran with them "open" or "fixed".
  std::optional<std::string> state;     // A model's state was "reset" before each call, or "kept".
  std::vector<std::string> unverified;  // The runtime did not read these settings back.
  std::vector<std::string> guesses;     // Each flag settles a guess that may decide the cost.
  std::vector<InputRecord> inputs;
  std::vector<TensorSpec> outputs;
  // This is a digest of where the outputs have NaN or infinity, if they have any.
  std::optional<std::string> non_finite_digest;
  std::optional<std::string> compiled_with;
  Point requested;
  Method method;
  Platform platform;
  std::string infermeter_version;
  std::vector<Warning> warnings;
  std::map<std::string, std::string> missing;  // Why each absent figure is absent, by field name.
};
INFERMETER_DECLARE_JSON(Setup);

// The result for one point. passes/summary.hpp makes it of the point's evidence.
struct Record : Setup {
  Status status = Status::failed;
  std::optional<std::string> error;
  // The error of each pass that was asked for and failed, by the field that it would have filled.
  std::map<std::string, std::string> failed_passes;

  std::optional<Latency> latency_ms;
  bool converged = false;
  std::optional<double> throughput_per_s;
  std::optional<double> corrected_ms;
  std::optional<Speed> speed;
  std::optional<double> compile_ms;
  std::optional<double> load_ms;
  std::optional<double> first_run_ms;
  std::optional<double> warm_up_ms;
  std::optional<double> cpu_ms;
  std::optional<Memory> memory_mb;
  std::optional<Transfer> transfer_ms;
  std::optional<Comparison> versus_baseline;
  std::vector<Round> rounds;

  std::optional<OutputCheck> output_check;
  std::optional<Similarity> similarity;
  std::optional<Placement> placement;
  std::optional<Conditions> conditions;
  std::optional<RemoteUse> remote;

  std::optional<std::vector<Layer>> layers;
  std::optional<double> unattributed_ms;
  std::optional<LayerPass> layer_pass;
  std::optional<UsbTraffic> usb;

  // These are the fields whose types only their passes know. In the JSON they stand beside the
  // rest.
  std::map<std::string, Json> sections;

  std::string started_at;  // The time is UTC, in ISO 8601.
  double elapsed_s = 0;
  std::vector<std::string> tags;
  std::optional<SweepState> sweep;
  std::optional<bool> reused;

  template <typename T>
  std::optional<T> section(const std::string& name) const {
    return sections.contains(name) ? std::optional(sections.at(name).get<T>()) : std::nullopt;
  }
};
INFERMETER_DECLARE_JSON(Record);

// Whether the point failed or is invalid, or a pass of it failed.
bool has_error(const Record& record);
// Stores know a file of narrow weights alone as "mixed", so identities and pairs use that name.
std::string stored_precision(const std::string& precision);

bool has_warning(const Record& record, std::string_view code);
// Returns a pipeline's stages as they ran, and none for a model.
std::vector<StageRecord> stages_in(const Record& record);

// Sets what follows from the layers' times: their shares, rates and groups, and `unattributed_ms`.
void reconcile_layers(Record& record);

std::vector<double> to_ms(const std::vector<Duration>& samples);
// Every round's samples, end to end.
std::vector<double> samples_ms(const Record& record);
// The rounds of each of a sweep's visits, by its number. A run's are all under 0.
std::map<int, std::span<const Round>> rounds_by_visit(const Record& record);

// Returns a figure of TokenLevels for each round, or nothing if a round lacks it.
std::vector<double> token_figure_by_round(const Record& record, std::string_view figure);

Record without_samples(Record record);

}  // namespace infermeter
