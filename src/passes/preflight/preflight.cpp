#include <algorithm>
#include <map>
#include <optional>
#include <string>

#include "base/text.hpp"
#include "base/units.hpp"
#include "measure/outputs/agreement.hpp"
#include "measure/outputs/padding.hpp"
#include "measure/outputs/reference.hpp"
#include "measure/outputs/similarity.hpp"
#include "measure/outputs/widening.hpp"
#include "passes/spec.hpp"

// The pass before any timing. It compiles on the device, finds where the model runs, and compares
// its outputs with those of its reference and its baseline.
namespace infermeter::preflight_pass {
namespace {

constexpr const char* name = "preflight";

struct Observation {
  std::optional<double> compile_ms;
  std::optional<Placement> placement;
  std::optional<OutputCheck> output_check;
  std::optional<Similarity> similarity;
  bool is_twin = false;
  // These are the file's own, and the quantised operators that the runtime widened.
  std::optional<std::map<std::string, int>> float_operators;

  INFERMETER_JSON_FIELDS(Observation, compile_ms, placement, output_check, similarity, is_twin,
                         float_operators)
};

using Outputs = std::vector<Tensor>;

// On noise alone, a classifier gives the same answer whatever is wrong inside it.
void add_more_inputs(OutputsByCall& calls, const Loading& loading, Worker& worker) {
  constexpr std::int64_t most_inputs = 16;
  constexpr std::int64_t most_elements = 50'000'000;
  std::int64_t elements = 1;
  for (const Tensor& output : calls.front()) elements += element_count(output.spec.shape);
  const std::int64_t count = std::min(most_inputs, most_elements / elements);
  for (int variant = 1; variant < count && loading.vary_inputs(worker, variant); ++variant) {
    worker.time_block({});
    calls.push_back(worker.outputs());
  }
}

// One other token would change all that follow it, so each form is given the same ones.
Outputs scores_of_first_tokens(const GenerationPlan& plan, Worker& worker) {
  ScoreRequest request{.positions = 8};
  for (std::int64_t token = 1; token <= request.positions; ++token)
    request.tokens.emplace_back(plan.batch, token % plan.vocabulary);
  return worker.score(request).logits;
}

// The outputs of the second call: the first may differ from those that are timed, and a stateful
// model gives the same values only after the same number of calls.
OutputsByCall try_out(Measurement& one, bool on_many_inputs, const Testbed& testbed,
                      Observation& seen) {
  const Subject& subject = one.subject;
  const Method& method = one.setup.method;
  const Loading loading(subject, method, one.setup.threads);
  const auto [worker, runtime] = open_worker(testbed.launcher, subject.point, method);
  one.note_runtime(runtime);
  // A pipeline's stages have each been through these steps.
  if (subject.stages.empty()) {
    if (subject.point.device != "cpu") seen.placement = worker->identify(loading.settings());
    if (const auto took = loading.compile(*worker)) seen.compile_ms = to_ms(*took);
  }
  loading.load(*worker);
  if (!subject.generation) {
    loading.run_first(*worker);
    worker->time_block({});
  }
  OutputsByCall calls{subject.generation ? scores_of_first_tokens(*subject.generation, *worker)
                                         : worker->outputs()};
  if (seen.placement) seen.placement->cpu_nodes = worker->cpu_nodes();
  if (on_many_inputs) add_more_inputs(calls, loading, *worker);
  seen.float_operators = subject.model.float_operators;
  for (const auto& [op, count] : find_widening(subject, loading, *worker, one.visit.warnings)) {
    if (seen.float_operators) (*seen.float_operators)[op] += count;
  }
  return calls;
}

class References {
 public:
  References(const Method& method, const Testbed& testbed) : method_(method), testbed_(testbed) {}

  std::optional<OutputCheck> check(Measurement& one, const Outputs& padded) {
    const Subject& subject = one.subject;
    const Reference& reference = subject.reference.value();
    if (reference.is_own && !cpu_can_overflow()) return std::nullopt;
    const Outputs outputs = without_padding(padded, subject);
    // A point that is its own reference is checked for overflow, and for nothing else.
    if (reference.is_own && check_alone(outputs, "").passed == false) return std::nullopt;
    if (reference_may_overflow(subject)) {
      return check_alone(
          outputs, fmt::format("without VNNI, int8 kernels can overflow, and an .{} file has no "
                               "others to check them against",
                               reference.loadable.format));
    }
    const Run& run = run_for(subject);
    const Outputs expected = without_padding(run.outputs, subject);
    OutputCheck check = run.error ? check_alone(outputs, *run.error)
                                  : check_against(outputs, expected, subject.outputs,
                                                  tolerance_of(subject, method_));
    if (reference.is_own && !check.passed.has_value()) return std::nullopt;
    check.reference =
        fmt::format("{}{}, cpu, {}", reference.runtime, run.version ? " " + *run.version : "",
                    reference.loadable.precision);
    const std::optional<std::string> advice = overflow_advice(subject, testbed_.platform);
    if (check.passed == false) {
      if (advice && check.max_relative_error) check.reason.value() += ". " + *advice;
    } else if (reference.is_own && advice &&
               check_against(outputs, expected, subject.outputs, beyond_rounding).passed == false) {
      warn(one.visit.warnings, "overflow",
           "The outputs are off by up to {} of their largest values. {}.",
           format_percent(check.max_relative_error.value_or(0)), *advice);
    }
    return check;
  }

 private:
  static constexpr Tolerance beyond_rounding{0.05, 3};

  struct Run {
    std::optional<std::string> error;
    std::optional<std::string> version;
    Outputs outputs;
  };

  // The subjects of a comparison often share one run of their reference.
  const Run& run_for(const Subject& subject) {
    const Reference& reference = subject.reference.value();
    const auto [known, is_new] = runs_.try_emplace(key_of_reference_run(subject));
    Run& run = known->second;
    if (reference.obstacle) run.error = reference.obstacle;
    if (!is_new || run.error) return run;
    try {
      run_on_reference(subject, [&](const Subject& plain) {
        Measurement alone{plain, setup_of(plain, method_, testbed_.platform)};
        Observation unused;
        run.outputs = try_out(alone, false, testbed_, unused).front();
        run.version = alone.setup.runtime.version;
      });
    } catch (const Failure& failure) {
      run.error = "the reference cannot run: " + one_line(failure.what());
    }
    return run;
  }

  const Method& method_;
  const Testbed& testbed_;
  std::map<std::string, Run> runs_;
};

class Preflight final : public Pass {
 public:
  using Pass::Pass;

  void run(Measurements all) override {
    References references(method_, testbed_);
    std::map<std::size_t, OutputsByCall> of_baselines;
    for (std::size_t position = 0; position < all.size(); ++position) {
      Measurement& one = all[position];
      Observation seen{.compile_ms = one.subject.compile_ms, .is_twin = one.subject.is_twin};
      if (!one.visit.error) check(all, position, references, of_baselines, seen);
      if (seen.output_check && seen.output_check->passed == false)
        one.visit.error = seen.output_check->reason;
      one.visit.observations[name] = seen;
    }
  }

 private:
  void check(Measurements all, std::size_t position, References& references,
             std::map<std::size_t, OutputsByCall>& of_baselines, Observation& seen) const {
    Measurement& one = all[position];
    const Subject& subject = one.subject;
    const bool has_twins = std::ranges::any_of(all, [&](const Measurement& other) {
      return other.subject.is_twin && other.subject.baseline == position;
    });
    // Passes of their own compare twins on a data set, and those that generate.
    const bool is_compared = (subject.is_twin || has_twins) && !subject.data && !subject.generation;
    if (!subject.reference && !is_compared) return;
    context_.await_quiet();
    try {
      const OutputsByCall calls = try_out(one, is_compared, testbed_, seen);
      if (is_compared && subject.is_twin && of_baselines.contains(subject.baseline))
        seen.similarity = similarity(calls, subject, of_baselines[subject.baseline],
                                     all[subject.baseline].subject);
      if (has_twins) of_baselines[position] = calls;
      if (subject.reference && !method_.no_output_check)
        seen.output_check = references.check(one, calls.front());
    } catch (const Failure& failure) {
      one.visit.error = one_line(failure.what());
    }
  }
};

void diagnose_placement(Record& record) {
  if (record.placement->software) {
    warn(record.warnings, "software_device",
         "Device {} is {}, which computes on the CPU. Use these figures to test a set-up, not to "
         "judge a GPU.",
         record.device, record.placement->device_name.value_or("a software driver"));
  }
  if (!record.placement->cpu_nodes) {
    warn(
        record.warnings, "unknown_placement",
        "This runtime does not tell which layers it leaves to the CPU. Compare with --device cpu.");
    return;
  }
  std::vector<std::string> nodes = *record.placement->cpu_nodes;
  if (nodes.empty()) return;
  constexpr std::size_t most_named = 8;
  const std::size_t count = nodes.size();
  if (count > most_named) {
    nodes.resize(most_named);
    nodes.push_back(fmt::format("and {} more in the record's placement", count - most_named));
  }
  warn(record.warnings, "partial_placement",
       "Not everything runs on {}. Left on the CPU: {}. Replace these to avoid the round trips.",
       record.device, join(nodes));
}

// A point is checked again only after it has failed, and the latest check then holds.
void summarise(const Json& observations, Record& record) {
  const Observation seen = observations.back();
  if (seen.placement) record.placement = seen.placement;
  if (seen.output_check) record.output_check = seen.output_check;
  record.similarity = seen.similarity;
  if (seen.float_operators) record.model.float_operators = seen.float_operators;
  if (seen.output_check && seen.output_check->passed == false) {
    record.status = Status::invalid;
    record.missing["latency_ms"] = "an output is wrong";
  }
  if (record.error) return;

  record.compile_ms = seen.compile_ms;
  if (seen.compile_ms)
    record.missing.erase("compile_ms");
  else
    record.missing.try_emplace("compile_ms",
                               "there was nothing to compile before loading, or the cache had it");
  if (seen.is_twin && !seen.similarity)
    record.missing["similarity"] =
        "the baseline failed, or its outputs are all zero or have other sizes";
  if (const auto& check = seen.output_check; check && !check->passed.has_value()) {
    warn(
        record.warnings, "unchecked_outputs",
        "The outputs were not checked, as {}. Give real data with --input, or check them yourself.",
        check->reason.value());
  }
  if (seen.placement) diagnose_placement(record);
}

}  // namespace

PassSpec spec() {
  return {.name = name,
          .runs_once = true,
          .works_over_rpc = true,
          .checks_outputs = true,
          .start = start_pass<Preflight>,
          .summarise = summarise};
}

}  // namespace infermeter::preflight_pass
