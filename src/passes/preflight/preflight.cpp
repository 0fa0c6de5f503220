#include "passes/preflight/preflight.hpp"

#include <algorithm>
#include <map>

#include "base/json.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "measure/loading.hpp"
#include "measure/outputs/agreement.hpp"
#include "measure/outputs/padding.hpp"
#include "measure/outputs/reference.hpp"
#include "measure/outputs/similarity.hpp"
#include "measure/outputs/widening.hpp"

namespace infermeter {
namespace {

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

// The outputs of the second call: the first may differ from those that are timed, and a stateful
// model gives the same values only after the same number of calls.
OutputsByCall try_out(const Subject& subject, bool on_many_inputs, const Method& method,
                      const Testbed& testbed, Observations& seen) {
  const Loading loading(subject, method, seen.threads);
  const auto [worker, runtime] = open_worker(testbed.launcher, subject.point, method);
  seen.runtime = runtime;
  if (subject.point.device != "cpu") seen.placement = worker->identify(loading.settings());
  seen.compile_time = loading.compile(*worker);
  loading.load(*worker);
  loading.run_first(*worker);
  worker->time_block({});
  OutputsByCall calls{worker->outputs()};
  if (seen.placement) seen.placement->cpu_nodes = worker->cpu_nodes();
  if (on_many_inputs) add_more_inputs(calls, loading, *worker);
  note_widening(subject, loading, *worker, seen);
  return calls;
}

// A point at fp32 is no nearer to its reference than the reference's own precision allows.
Tolerance tolerance_of(const Subject& subject, const Method& method) {
  return std::ranges::max(
      tolerance_for(subject.precision(), method.output_tolerance),
      tolerance_for(subject.reference.value().loadable.precision, method.output_tolerance), {},
      &Tolerance::relative);
}

class References {
 public:
  References(const Method& method, const Testbed& testbed) : method_(method), testbed_(testbed) {}

  // Sets the check, and the error of a point that fails it.
  void check(const Subject& subject, const Outputs& padded, Observations& seen) {
    const Reference& reference = subject.reference.value();
    if (reference.is_own && !cpu_can_overflow()) return;
    const Outputs outputs = without_padding(padded, subject);
    // A point that is its own reference is checked for overflow, and for nothing else.
    if (reference.is_own && check_alone(outputs, "").passed == false) return;
    if (reference_may_overflow(subject)) {
      seen.output_check = check_alone(
          outputs, fmt::format("without VNNI, int8 kernels can overflow, and an .{} file has no "
                               "others to check them against",
                               reference.loadable.format));
      if (seen.output_check->passed == false) seen.error = seen.output_check->reason;
      return;
    }
    const Run& run = run_for(subject);
    const Outputs expected = without_padding(run.outputs, subject);
    OutputCheck check = run.seen.error ? check_alone(outputs, *run.seen.error)
                                       : check_against(outputs, expected, subject.outputs,
                                                       tolerance_of(subject, method_));
    if (reference.is_own && !check.passed.has_value()) return;
    check.reference = fmt::format("{}{}, cpu, {}", reference.runtime,
                                  run.seen.runtime ? " " + run.seen.runtime->version : "",
                                  reference.loadable.precision);
    const std::optional<std::string> advice = overflow_advice(subject, testbed_.platform);
    if (check.passed == false) {
      if (advice && check.max_relative_error) check.reason.value() += ". " + *advice;
      seen.error = check.reason;
    } else if (reference.is_own && advice &&
               check_against(outputs, expected, subject.outputs, beyond_rounding).passed == false) {
      seen.warnings.push_back(
          {"overflow", fmt::format("The outputs are off by up to {} of their largest values. {}.",
                                   format_percent(check.max_relative_error.value_or(0)), *advice)});
    }
    seen.output_check = std::move(check);
  }

 private:
  static constexpr Tolerance beyond_rounding{0.05, 3};

  struct Run {
    Observations seen;
    Outputs outputs;
  };

  // The sides of a comparison often share one.
  const Run& run_for(const Subject& subject) {
    const Reference& reference = subject.reference.value();
    const auto [known, is_new] = runs_.try_emplace(
        json_to_bytes({subject.model.digest, subject.model.signature, subject.inputs}));
    Run& run = known->second;
    if (reference.obstacle) run.seen.error = reference.obstacle;
    if (!is_new || run.seen.error) return run;
    try {
      run_on_reference(subject, [&](const Subject& plain) {
        run.outputs = try_out(plain, false, method_, testbed_, run.seen).front();
      });
    } catch (const Failure& failure) {
      run.seen.error = "the reference cannot run: " + one_line(failure.what());
    }
    return run;
  }

  const Method& method_;
  const Testbed& testbed_;
  std::map<std::string, Run> runs_;
};

}  // namespace

std::vector<Observations> preflight(const Job& job, const Testbed& testbed) {
  References references(job.method, testbed);
  std::map<std::size_t, OutputsByCall> of_baselines;
  std::vector<Observations> all;
  for (const Subject& subject : job.subjects) {
    const std::size_t position = all.size();
    Observations& seen = all.emplace_back(
        Observations{.error = subject.error,
                     .threads = threads_for(subject.point, subject.platform_or(testbed.platform))});
    const bool has_twins = std::ranges::any_of(job.subjects, [&](const Subject& other) {
      return other.is_twin && other.baseline == position;
    });
    const bool is_compared = subject.is_twin || has_twins;
    if (seen.error || (!subject.reference && !is_compared)) continue;
    try {
      const OutputsByCall calls = try_out(subject, is_compared, job.method, testbed, seen);
      if (subject.is_twin && of_baselines.contains(subject.baseline)) {
        seen.similarity = similarity(calls, subject, of_baselines[subject.baseline],
                                     job.subjects[subject.baseline]);
      }
      if (has_twins) of_baselines[position] = calls;
      if (subject.reference && !job.method.no_output_check)
        references.check(subject, calls.front(), seen);
    } catch (const Failure& failure) {
      seen.error = one_line(failure.what());
    }
  }
  return all;
}

}  // namespace infermeter
