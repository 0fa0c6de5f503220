#include "passes/data_set/data_set.hpp"

#include <algorithm>
#include <map>

#include "base/text.hpp"
#include "measure/outputs/padding.hpp"
#include "measure/outputs/reference.hpp"
#include "measure/outputs/similarity.hpp"
#include "measure/outputs/worst.hpp"
#include "runtimes/compile_cache.hpp"
#include "stats/descriptive.hpp"

namespace infermeter::data_set_pass {
namespace {

constexpr Duration between_progress_lines = std::chrono::milliseconds(200);

struct MadeCall {
  std::int64_t position = 0;
  StoredCall given;
  Block timed;
  std::vector<Tensor> outputs;

  std::string sample() const {
    const Row& names = given.samples;
    return names.size() == 1 ? names[0] : fmt::format("{} to {}", names.at(0), names.back());
  }

  // Padding is found from a call's own inputs.
  Subject as_subject(const Subject& whole) const {
    Subject subject{.batch = given.batch, .outputs = whole.outputs};
    for (const Tensor& tensor : given.tensors) subject.inputs.push_back({tensor});
    return subject;
  }
};

class CallTimer {
 public:
  void add(const MadeCall& call) {
    const double ms = to_ms(call.timed.total);
    keep_among_worst(slowest_, {call.sample(), ms},
                     [](const SlowSample& each) { return -each.ms; });
    if (call.timed.first_calls.empty()) return;
    first_ms_.push_back(to_ms(call.timed.first_calls[0]));
    steady_ms_.push_back(ms);
  }

  // Among calls of one cost, the slowest would only be those that were disturbed.
  void add_to(DataSet& set, bool costs_vary) const {
    if (costs_vary) set.slowest = slowest_;
    if (!first_ms_.empty())
      set.new_size_ms = {stats::median(first_ms_), std::ranges::max(first_ms_),
                         stats::median(steady_ms_)};
  }

 private:
  std::vector<SlowSample> slowest_;
  std::vector<double> first_ms_;
  std::vector<double> steady_ms_;
};

bool has_usable_reference(const Subject& subject) {
  const std::optional<Reference>& reference = subject.reference;
  return reference && !reference->obstacle && !reference_may_overflow(subject) &&
         (!reference->is_own || cpu_can_overflow());
}

// One model runs at a time, since some devices hold only one. So the outputs that others are
// compared with wait in files.
class Walk {
 public:
  Walk(const PassContext& context, Measurements all)
      : context_(context), method_(context.job.method), all_(all) {}

  void observe(Measurement& one) {
    const Subject& subject = one.subject;
    const std::size_t position = &one - all_.data();
    const DataPlan& data = subject.data.value();
    const CallReader* reference = outputs_of_reference(one);
    const auto baseline =
        subject.is_twin ? of_baselines_.find(subject.baseline) : of_baselines_.end();
    OutputChecker checker(subject.outputs);
    std::optional<SimilarityMeter> meter;
    if (baseline != of_baselines_.end())
      meter.emplace(subject.outputs, all_[subject.baseline].subject.outputs);
    std::optional<Scorer> scorer;
    if (data.labels_digest) scorer.emplace(subject);
    const std::filesystem::path kept = new_file();
    std::optional<CallWriter> keeper;
    if (has_twins(position)) keeper.emplace(kept);
    CallTimer timer;
    Observation seen{{data.digest, data.samples, 0, data.sizes}};
    make_calls(subject, [&](const MadeCall& call) {
      ++seen.set.calls;
      timer.add(call);
      const Subject sized = call.as_subject(subject);
      if (reference != nullptr)
        checker.add(without_padding(call.outputs, sized),
                    without_padding(reference->at(call.position).tensors, sized), call.sample());
      if (meter)
        meter->add(call.outputs, baseline->second.at(call.position).tensors, sized,
                   call.given.samples);
      if (scorer) scorer->add(call.outputs, call.given);
      if (keeper) keeper->add({call.outputs});
    });
    if (keeper) {
      keeper->finish();
      of_baselines_.emplace(position, CallReader(kept));
    }
    timer.add_to(seen.set, data.costs_vary);
    if (reference != nullptr) seen.output_check = checker.result(tolerance_of(subject, method_));
    if (meter) seen.similarity = meter->result();
    if (scorer) seen.accuracy = scorer->result(one.visit.warnings);
    one.observe(name, seen);
    if (seen.output_check && seen.output_check->passed == false)
      one.visit.error = seen.output_check->reason;
  }

 private:
  std::filesystem::path new_file() { return folder_.path() / std::to_string(files_++); }

  bool has_twins(std::size_t position) const {
    return std::ranges::any_of(all_, [&](const Measurement& other) {
      return other.subject.is_twin && other.subject.baseline == position;
    });
  }

  void make_calls(const Subject& subject, const std::function<void(const MadeCall&)>& take) const {
    const Testbed& testbed = context_.testbed;
    const Loading loading(subject, method_,
                          threads_for(subject.point, subject.platform_or(testbed.platform)));
    const CallReader calls(subject.data.value().calls_file.path);
    const auto worker = open_worker(testbed.launcher, subject.point, method_).process;
    loading.load(*worker);
    loading.run_first(*worker);
    Duration next_line{};
    for (std::int64_t i = 0; i < calls.calls(); ++i) {
      if (testbed.clock.now() >= next_line) {
        next_line = testbed.clock.now() + between_progress_lines;
        context_.on_progress(
            {0, static_cast<double>(i) / static_cast<double>(calls.calls()), "samples"});
      }
      MadeCall call{i, calls.at(i)};
      try {
        call.timed = worker->time_block({.first_of_data = i});
        call.outputs = worker->outputs();
        take(call);
      } catch (const Failure& failure) {
        throw Failure("sample {}: {}", call.sample(), failure.what());
      }
    }
  }

  // Returns null if there is none, or it fails. The check of the first call then holds alone.
  const CallReader* outputs_of_reference(Measurement& one) {
    const Subject& subject = one.subject;
    if (method_.no_output_check || !has_usable_reference(subject)) return nullptr;
    const std::string key = key_of_reference_run(subject);
    if (of_references_.contains(key)) return &of_references_.at(key);
    const std::filesystem::path file = new_file();
    try {
      run_on_reference(subject, [&](const Subject& plain) {
        CallWriter writer(file);
        make_calls(plain, [&](const MadeCall& call) { writer.add({call.outputs}); });
        writer.finish();
      });
    } catch (const Failure& failure) {
      warn(one.visit.warnings, "unchecked_samples",
           "The outputs were not checked on the whole set, as the reference cannot run it ({}). "
           "Check them yourself.",
           one_line(failure.what()));
      return nullptr;
    }
    return &of_references_.emplace(key, CallReader(file)).first->second;
  }

  const PassContext& context_;
  const Method& method_;
  Measurements all_;
  ScratchFolder folder_;
  int files_ = 0;
  std::map<std::size_t, CallReader> of_baselines_;
  std::map<std::string, CallReader> of_references_;
};

class DataSetPass final : public Pass {
 public:
  using Pass::Pass;

  void run(Measurements all) override {
    std::optional<Walk> walk;
    for (Measurement& one : all) {
      if (one.visit.error || !one.subject.data) continue;
      context_.await_quiet();
      try {
        (walk ? *walk : walk.emplace(context_, all)).observe(one);
      } catch (const Failure& failure) {
        one.visit.error = one_line(failure.what());
      }
    }
  }
};

}  // namespace

PassSpec spec() {
  return {
      .name = name,
      .applies_to = [](const Point& point) { return point.data().has_value(); },
      .runs_once = true,
      .works_over_rpc = true,
      .checks_outputs = true,
      .start = start_pass<DataSetPass>,
      .summarise = summarise,
      .section_types = {{name, through_type<DataSet>}, {accuracy_section, through_type<Accuracy>}},
      .figures = {{"data_samples", in_section(name, "/samples")},
                  {"new_size_ms", in_section(name, "/new_size_ms/median")}},
      .estimate = estimate,
      .describe = describe,
      .tabulate = tabulate};
}

}  // namespace infermeter::data_set_pass
