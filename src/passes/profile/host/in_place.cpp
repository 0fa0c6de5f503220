#include <deque>
#include <span>
#include <utility>

#include "base/lists.hpp"
#include "passes/host_step.hpp"
#include "passes/profile/host/difference.hpp"
#include "passes/profile/host/parts.hpp"
#include "passes/profile/host/roofline.hpp"
#include "passes/profile/host/rows.hpp"
#include "passes/profile/host/stages.hpp"
#include "passes/summary.hpp"

namespace infermeter::profile_pass {
namespace {

// Ties one model's kernels to its nodes.
class OneModel {
 public:
  OneModel(Subject& subject, const Platform& target, const HostContext& context)
      : setup(setup_of(subject, context.method, target)),
        model(context.preparer.outline(subject.point, target)) {
    if (subject.compiled_with && subject.loadable.format == "tflite") {
      const std::shared_ptr<const Model> file = read_model(subject.loadable.file.path).model;
      compiled_.emplace(file->analyse(file->inputs(), {}), file->inputs());
    }
    if (profiles_briefly(context.method)) return;
    add_calibration(subject, context.preparer.compiling());
    if (is_only_where_changed(context.method) || subject.generation) return;
    roof_work_ = add_roofs(subject, context.method, target, context.preparer.compiling());
  }

  std::vector<TimedLayer> rows(const KernelShares& measured, const Record& record,
                               std::optional<Roofs>& roofs) const {
    roofs = roofs_of(roof_work_, measured, record.latency_ms.value().median);
    std::vector<TimedLayer> all = rows_of(measured, model, compiled_, record);
    if (roofs) {
      raise_roofs(*roofs, all, record.batch);
      place_under_roofs(all, *roofs, bytes_in_memory(roof_work_), record.batch);
    }
    return all;
  }

  Setup setup;
  ResolvedModel model;

 private:
  std::optional<Flow> compiled_;  // The runtime gets this graph, if that has other operators.
  RoofWork roof_work_;
};

// Makes the rows of a model, or of a pipeline's stages.
class InPlace {
 public:
  InPlace(Subject& subject, const Platform& target, const HostContext& context) {
    if (subject.stages.empty()) models_.emplace_back(subject, target, context);
    for (std::size_t i = 0; i < subject.stages.size(); ++i) {
      const OneModel& stage = models_.emplace_back(subject.stages[i], target, context);
      add_stage_nodes(of_stages_, subject.point.stages[i].name, stage.model.graph);
    }
  }

  // Returns the rows of the latest visit that has any.
  Profiled finish(Evidence& evidence) const {
    Record record = infermeter::summarise(evidence);
    std::vector<TimedLayer> rows;
    for (Visit& visit : evidence.visits) {
      if (!visit.observations.contains(name)) continue;
      Observation seen = visit.observations[name];
      const KernelShares measured = std::exchange(seen.kernels, std::nullopt).value();
      seen.latency_ms = record.latency_ms.value().median;
      rows = seen.stages.empty() ? models_.at(0).rows(measured, record, seen.roofs)
                                 : rows_of_stages(std::exchange(seen.stages, {}), record);
      seen.layers = transformed(rows, &TimedLayer::layer);
      visit.observations[name] = seen;
      if (!rows.empty() || !is_pipeline(record.requested)) continue;
      visit.observations.erase(name);
      visit.failed_passes[name] = "its stages have no times to divide among their layers";
    }
    const Graph* graph = is_pipeline(record.requested) ? &of_stages_ : &models_.at(0).model.graph;
    return {std::move(record), graph, std::move(rows)};
  }

 private:
  // Each stage has its own roofs, which place its rows and are then left out.
  std::vector<TimedLayer> rows_of_stages(const std::vector<KernelShares>& measured,
                                         const Record& whole) const {
    const std::vector<StageRecord> stages = stages_in(whole);
    std::vector<TimedLayer> rows;
    for (std::size_t i = 0; i < stages.size() && stages[i].ms; ++i) {
      Record own{models_.at(i).setup};
      own.latency_ms.emplace().median = stages[i].ms.value() / stages[i].calls;
      std::optional<Roofs> roofs;
      for (TimedLayer& row : models_[i].rows(measured.at(i), own, roofs))
        rows.push_back(within_frame(std::move(row), stages[i], whole));
    }
    return rows;
  }

  std::deque<OneModel> models_;
  Graph of_stages_;
};

Finisher prepare(std::span<Subject> subjects, const Platform& target, const HostContext& context) {
  std::map<std::size_t, InPlace> each;
  for (std::size_t i = 0; i < subjects.size(); ++i) {
    if (!subjects[i].error) each.try_emplace(i, subjects[i], target, context);
  }
  return [each = std::move(each)](std::span<Evidence> evidence) {
    std::map<std::size_t, Profiled> profiled;
    for (const auto& [i, in_place] : each) {
      const Profiled& own = profiled[i] = in_place.finish(evidence[i]);
      if (own.rows.empty() || !own.record.versus_baseline) continue;
      const Profiled& baseline = profiled.at(own.record.versus_baseline->index.value());
      if (!baseline.rows.empty())
        evidence[i].visits.back().observations[name]["diff"] = difference_of(own, baseline);
    }
  };
}

}  // namespace

HostStep host_step() { return {name, prepare}; }

}  // namespace infermeter::profile_pass
