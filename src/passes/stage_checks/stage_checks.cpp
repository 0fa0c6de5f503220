#include <algorithm>

#include "base/lists.hpp"
#include "passes/spec.hpp"
#include "passes/summary.hpp"

// The pass that checks each stage of a pipeline as any model is checked, before the whole is timed.
namespace infermeter::stage_checks_pass {
namespace {

constexpr const char* name = "stage_checks";

struct Checked {
  StageRecord stage;
  std::optional<OutputCheck> output_check;
  std::optional<Placement> placement;
  std::optional<Json> accuracy;

  INFERMETER_JSON_FIELDS(Checked, stage, output_check, placement, accuracy)
};

Checked checked_of(const Stage& stage, const Record& record) {
  const auto accuracy = record.section<Json>(accuracy_section);
  return {{.name = stage.name,
           .calls = stage.calls,
           .model = record.model.name,
           .runtime = record.runtime.name,
           .device = record.device,
           .precision = record.precision,
           .batch = record.batch,
           .threads = record.threads,
           .accuracy =
               accuracy ? std::optional<double>(accuracy->at("top1").get<double>()) : std::nullopt},
          record.output_check,
          record.placement,
          accuracy};
}

class StageChecks final : public Pass {
 public:
  using Pass::Pass;

  void run(Measurements all) override {
    for (Measurement& one : all) {
      if (!one.subject.stages.empty()) check(one);
    }
  }

 private:
  void check(Measurement& one) const {
    std::vector<Measurement> stages = stages_of(one, testbed_);
    for (const PassSpec* pass : passes_asked_by(method_)) {
      if (pass->checks_outputs && !one.visit.error) pass->start(context_)->run(stages);
    }
    std::vector<Checked> seen;
    for (std::size_t i = 0; i < stages.size(); ++i) {
      const Stage& stage = one.subject.point.stages.at(i);
      // The pipeline has had the warnings of preparing.
      stages[i].setup.warnings.clear();
      const Record record =
          summarise(Evidence{.setup = stages[i].setup, .visits = {stages[i].visit}});
      seen.push_back(checked_of(stage, record));
      for (const auto& [code, message] : record.warnings)
        one.visit.warnings.push_back({code, fmt::format("Stage '{}': {}", stage.name, message)});
      if (record.error && !one.visit.error)
        one.visit.error = fmt::format("stage '{}': {}", stage.name, *record.error);
    }
    one.visit.observations[name] = seen;
  }
};

// A check that failed comes before one that could not tell, and that before one that passed.
void add_check(std::optional<OutputCheck>& whole, const std::string& stage, OutputCheck own) {
  for (OutputError& output : own.outputs) output.name.insert(0, stage + "/");
  if (own.reason) own.reason = fmt::format("stage '{}': {}", stage, *own.reason);
  if (whole) {
    const auto rank = [](const OutputCheck& check) {
      return check.passed ? (*check.passed ? 2 : 0) : 1;
    };
    if (rank(*whole) <= rank(own)) std::swap(*whole, own);
    own.outputs.insert(own.outputs.end(), whole->outputs.begin(), whole->outputs.end());
    own.max_relative_error = std::max(own.max_relative_error, whole->max_relative_error);
  }
  whole = std::move(own);
}

// A pipeline's accuracy is that of its least accurate stage.
void add_to_record(const Json& observations, Record& record) {
  const std::vector<Checked> seen = observations.back();
  record.sections[stages_section] = transformed(seen, &Checked::stage);
  double lowest = HUGE_VAL;
  for (const auto& [stage, check, placement, accuracy] : seen) {
    if (check) add_check(record.output_check, stage.name, *check);
    if (!record.placement) record.placement = placement;
    if (!stage.accuracy || *stage.accuracy >= lowest) continue;
    lowest = *stage.accuracy;
    record.sections[accuracy_section] = accuracy.value();
  }
  if (record.output_check && record.output_check->passed == false) {
    record.status = Status::invalid;
    record.missing["latency_ms"] = "an output is wrong";
  }
}

}  // namespace

PassSpec spec() {
  return {.name = name,
          .applies_to = is_pipeline,
          .runs_once = true,
          .checks_outputs = true,
          .start = start_pass<StageChecks>,
          .summarise = add_to_record,
          .section_types = {{stages_section, through_type<std::vector<StageRecord>>}}};
}

}  // namespace infermeter::stage_checks_pass
