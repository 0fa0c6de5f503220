#include "measure/vetting.hpp"

#include <map>

#include "base/json.hpp"
#include "base/text.hpp"
#include "measure/agreement.hpp"
#include "measure/loading.hpp"

namespace infermeter {
namespace {

using Outputs = std::vector<Tensor>;

struct Trial {
  Outputs outputs;
  Outputs of_many_inputs;  // Of a twin: each output's values for all of them, end to end.
};

// On noise alone, a classifier gives the same answer whatever is wrong inside it.
Outputs with_more_inputs(Outputs outputs, const Loading& loading, Worker& worker) {
  constexpr std::int64_t most_inputs = 16;
  constexpr std::int64_t most_elements = 50'000'000;
  std::int64_t elements = 1;
  std::vector<std::string> values;
  for (const Tensor& output : outputs) {
    elements += element_count(output.spec.shape);
    values.emplace_back(output.bytes.view());
  }
  const std::int64_t count = std::min(most_inputs, most_elements / elements);
  for (int variant = 1; variant < count && loading.vary_inputs(worker, variant); ++variant) {
    worker.time_block({});
    const Outputs more = worker.outputs();
    for (std::size_t i = 0; i < values.size(); ++i) values[i] += more.at(i).bytes.view();
  }
  for (std::size_t i = 0; i < values.size(); ++i) {
    TensorSpec& spec = outputs[i].spec;
    if (!is_numeric(spec.dtype)) continue;
    spec.shape = {std::ssize(values[i]) / byte_size(spec.dtype, {})};
    outputs[i].bytes = Blob(std::move(values[i]));
  }
  return outputs;
}

// The outputs of the second call: the first may differ from those that are timed, and a stateful
// model gives the same values only after the same number of calls.
Trial try_out(const Subject& subject, const Method& method, const Bench& bench,
              Observations& seen) {
  const std::unique_ptr<Launch> worker = bench.launcher(method.timeout);
  const Loading loading(subject, method, seen.threads);
  seen.runtime = worker->open(choice_of(subject.point, method));
  if (subject.point.device != "cpu") seen.placement = worker->identify(loading.settings());
  loading.make_inputs(*worker);
  seen.compile_time = worker->compile(loading.settings(), method.compile_timeout);
  loading.load(*worker);
  loading.run_first(*worker);
  worker->time_block({});
  Trial trial{worker->outputs()};
  if (seen.placement) seen.placement->cpu_nodes = worker->cpu_nodes();
  if (subject.is_twin) trial.of_many_inputs = with_more_inputs(trial.outputs, loading, *worker);
  return trial;
}

class References {
 public:
  References(const Method& method, const Bench& bench) : method_(method), bench_(bench) {}

  OutputCheck check(const Subject& subject, const Outputs& outputs) {
    const Reference& reference = subject.reference.value();
    const Run& run = run_for(subject);
    OutputCheck check =
        run.seen.error
            ? check_alone(outputs, *run.seen.error)
            : check_against(outputs, run.outputs, subject.outputs,
                            tolerance_for(subject.precision(), method_.output_tolerance));
    check.reference = fmt::format("{}{}, cpu, {}", reference.runtime,
                                  run.seen.runtime ? " " + run.seen.runtime->version : "",
                                  reference.loadable.precision);
    return check;
  }

 private:
  struct Run {
    Observations seen;
    Outputs outputs;
  };

  // The sides of a comparison often share one.
  const Run& run_for(const Subject& subject) {
    const auto [known, is_new] =
        runs_.try_emplace(subject.model.digest + json_to_bytes(subject.inputs));
    Run& run = known->second;
    const Reference& reference = subject.reference.value();
    if (reference.obstacle) run.seen.error = reference.obstacle;
    if (!is_new || run.seen.error) return run;
    const Subject plain{.point = {.runtime = reference.runtime},
                        .loadable = reference.loadable,
                        .inputs = subject.inputs,
                        .outputs = subject.outputs};
    try {
      run.outputs = try_out(plain, method_, bench_, run.seen).outputs;
    } catch (const Failure& failure) {
      run.seen.error = "the reference cannot run: " + one_line(failure.what());
    }
    return run;
  }

  const Method& method_;
  const Bench& bench_;
  std::map<std::string, Run> runs_;
};

}  // namespace

std::vector<Observations> vet(const Job& job, const Bench& bench) {
  References references(job.method, bench);
  std::optional<Outputs> of_first;
  std::vector<Observations> all;
  for (const Subject& subject : job.subjects) {
    Observations& seen = all.emplace_back(
        Observations{.error = subject.error,
                     .threads = threads_for(subject.point, subject.platform_or(bench.platform))});
    if (seen.error || (!subject.reference && !subject.is_twin)) continue;
    try {
      const auto [outputs, of_many_inputs] = try_out(subject, job.method, bench, seen);
      if (subject.is_twin && all.size() == 1) of_first = of_many_inputs;
      if (subject.is_twin && all.size() > 1 && of_first) {
        seen.similarity =
            similarity(of_many_inputs, subject.outputs, *of_first, job.subjects[0].outputs);
      }
      if (!subject.reference || job.method.no_output_check) continue;
      seen.output_check = references.check(subject, outputs);
      if (seen.output_check->passed == false) seen.error = seen.output_check->reason;
    } catch (const Failure& failure) {
      seen.error = one_line(failure.what());
    }
  }
  return all;
}

}  // namespace infermeter
