#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <functional>
#include "base/clock.hpp"
#include "base/json.hpp"
#include "base/system/files.hpp"
#include "base/tensors/generation_plan.hpp"
#include "base/tensors/input_plan.hpp"
#include "base/warning.hpp"
#include "record/point.hpp"

namespace infermeter {

struct Commit {
  std::string id;
  std::string committed_at;  // The time is UTC, in ISO 8601.
  std::string subject;
};
INFERMETER_DECLARE_JSON(Commit);

inline std::string short_id(const std::string& commit) { return commit.substr(0, 7); }

struct ModelIdentity {
  std::string name;
  std::optional<std::string> path;          // A built-in network has none.
  std::optional<std::string> architecture;  // A NAS-Bench-201 network has one.
  std::string format;
  std::string digest;
  std::int64_t size_bytes = 0;
  std::optional<std::int64_t> parameters;
  std::optional<std::int64_t> macs;
  // For a quantised file, this counts the operators of each type that compute in floating point.
  std::optional<std::map<std::string, int>> float_operators;
  std::optional<std::string> signature;  // This function runs, if the file names any.
  std::optional<std::string> revision;   // This commit has the model's files as they were measured.
  std::optional<Commit> last_change;     // This one made them so.
};
INFERMETER_DECLARE_JSON(ModelIdentity);

// What a worker loads: a file on the device, or else bytes that travel in the job. Those are kept
// as a file in memory, so that load time and memory use are the same as for a saved copy.
struct Artefact {
  std::string path;
  std::shared_ptr<const MemoryFile> in_memory;
  std::shared_ptr<const FileDescriptor> cache_lock;  // Keeps a compiled file in the cache.

  static Artefact of(MemoryFile file);
};
INFERMETER_DECLARE_JSON(Artefact);

// A model in the form that one runtime loads.
struct Loadable {
  Artefact file;
  Artefact weights;  // Its path is empty unless the format keeps them apart.
  std::string format;
  std::string precision;  // This is the file's own precision.
};

// Outputs are checked against the format's default runtime, on the CPU, with the model as given.
struct Reference {
  std::string runtime;
  Loadable loadable;
  std::optional<std::string> obstacle;  // This says why its outputs would prove nothing.
  bool is_own = false;  // The point is this reference, but for the options that avoid overflow.
};

struct OutputPlan {
  std::string name;
  std::optional<Shape> shape;
  std::optional<Quantisation> quantisation;  // A floating output may lie on this grid.
  std::optional<std::size_t> twin_position;  // The baseline has this output there.
  // The axes that may hold the positions of a padded sequence. It is absent if that is not known.
  std::optional<std::vector<std::size_t>> position_axes;
};

// This describes the integer arithmetic of a file that has any.
struct QuantisedPart {
  std::string precision;  // The file's own, and after a plus what --precision makes of the rest.
  // How many operators of each type take quantised activations, and are meant to run on integers.
  std::map<std::string, int> operators;
};

// A set of real samples, as the calls of one subject. Its first call is the subject's own inputs.
struct DataPlan {
  Artefact calls_file;
  std::string digest;
  std::int64_t samples = 0;
  std::int64_t sizes = 1;                    // The calls have so many different shapes.
  bool costs_vary = false;                   // One call may take longer than another.
  std::optional<std::string> labels_digest;  // Accuracies that share this can be compared.
  std::size_t scored_output = 0;             // The labels are classes of this output.
};

// A prepared point: all that a device needs to measure it.
struct Subject {
  Point point;
  ModelIdentity model;
  Loadable loadable;
  std::int64_t batch = 1;
  std::vector<InputPlan> inputs;
  std::vector<OutputPlan> outputs;
  std::vector<Warning> warnings;
  std::map<std::string, std::string> missing;  // This says why each absent figure is absent.
  std::optional<double> compile_ms;
  std::optional<std::string> compiled_with;
  std::string cache_key;
  std::optional<Reference> reference;  // A point that is its own reference has none.
  bool is_twin = false;                // Its outputs and its baseline's are to be compared.
  std::optional<std::string> error;    // Preparing it failed.
  bool holds_device = false;           // No other process can open it meanwhile.
  std::optional<Platform> board;       // The model runs on this remote machine, if any.
  std::size_t baseline = 0;            // It is compared with this earlier subject of its job.
  bool has_open_sizes = false;         // The file leaves a size of an input open.
  std::optional<std::string> sizes;    // The runtime keeps those sizes "open", or "fixed".
  std::vector<std::string> guesses;  // The flag that settles each guess which may decide the cost.

  std::vector<std::string> done_passes;  // An earlier visit has made these, which run only once.
  std::vector<Subject> parts;            // A pass times these small models for this subject's sake.
  std::vector<Tensor>
      expected;  // A part must give these outputs, as the whole model computes them.
  std::optional<QuantisedPart> quantised;
  std::optional<DataPlan> data;
  // With this, a call is a generation. The only input is then the prompt.
  std::optional<GenerationPlan> generation;
  // A pipeline has one for each stage of its point. Its own inputs and outputs are theirs, end to
  // end, and it has no file.
  std::vector<Subject> stages;

  bool costs_vary() const;
  std::string runtime_name() const;
  std::string precision() const {
    if (!stages.empty()) return loadable.precision;
    return quantised ? quantised->precision : point.precision.value_or(loadable.precision);
  }
  // Where the model runs, given where its job does.
  const Platform& platform_or(const Platform& of_job) const;
};
INFERMETER_DECLARE_JSON(Subject);

// A gate's limit on one figure. Sampling goes on while the figure's bounds hold it.
struct Limit {
  std::string figure;  // As --fail-if names it, or "slowdown" for the ratio to the baseline.
  double value = 0;
  bool is_ratio = false;  // It limits the figure's ratio to the baseline's.
};

// How points are to be measured.
struct Method {
  double tolerance = 0.01;
  Duration budget = std::chrono::seconds(3);  // Each subject has this much.
  Duration timeout = std::chrono::seconds(60);
  std::int64_t min_samples = 0;
  Duration compile_timeout = std::chrono::minutes(30);
  bool no_output_check = false;
  std::optional<double> output_tolerance;  // Without this, the tolerance suits the precision.
  bool allow_software_device = false;
  // Power is read from the best sensor that covers the device, unless one of these is given.
  std::optional<std::string> sensor;
  std::optional<std::string> meter;  // This is a shell command.
  std::optional<Duration> pace;  // Every pass after latency that keeps up a load keeps this pace.
  bool pin_clocks = false;
  std::optional<std::string> affinity;  // This is "big", "little" or a list of cores.
  std::optional<int> usbmon;            // This is the number of a bus.
  // The user asked for neither a tolerance nor a budget, so the latency pass is brief.
  bool is_quick = false;
  bool stops_when_gates_clear = false;  // The user asked for no tolerance.
  bool is_gated = false;
  std::vector<Limit> limits;  // These are the gates that more launches may settle.
  // These are the passes' own options, by name. In the JSON they stand beside the rest.
  std::map<std::string, Json> passes;

  // Whether that option of a pass is set, to anything but false.
  bool asks(const std::string& option) const {
    return passes.contains(option) && !passes.at(option).is_null() && passes.at(option) != false;
  }
};
INFERMETER_DECLARE_JSON(Method);

// A sweep's way to measure: each subject gets short visits.
struct VisitPlan {
  Duration visit_length{};
  std::int64_t samples_per_visit = 0;
  bool reuse_workers = false;
  // A subject has more visits, up to the most, while the method's budget lasts.
  int fewest_visits = 1;
  int most_visits = 1;
  bool keeps_workers = false;        // Workers stay for the next job, where the executor can.
  std::optional<Subject> reference;  // This network takes turns with each subject of one thread.
};

// A job is a whole measurement. Without a visit plan, its subjects are interleaved, and each is
// compared with its baseline.
struct Job {
  // A search times many points, and checks only those that may win.
  enum class Scope { whole, checks, timing };

  std::vector<Subject> subjects;
  Method method;
  std::string sysfs = "/sys";
  std::optional<VisitPlan> visits;
  Scope scope = Scope::whole;
};

// Returns the devices of the job's subjects, each once.
std::vector<std::string> devices_of(const Job& job);

// These visit the subjects' parts and stages too.
void for_each_subject(Job& job, const std::function<void(Subject&)>& visit);
void for_each_subject(Subject& subject, const std::function<void(Subject&)>& visit);
// Returns the subject's files, its data's and its reference's, apart from any that is empty.
std::vector<Artefact*> artefacts_of(Subject& subject);

std::string serialise(const Job& job);
// Refuses a job of another version.
Job deserialise_job(std::string_view bytes);

}  // namespace infermeter
