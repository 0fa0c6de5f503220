#include <span>
#include <utility>

#include "base/lists.hpp"
#include "passes/host_step.hpp"
#include "passes/profile/host/difference.hpp"
#include "passes/profile/host/parts.hpp"
#include "passes/profile/host/roofline.hpp"
#include "passes/profile/host/rows.hpp"
#include "passes/summary.hpp"

namespace infermeter::profile_pass {
namespace {

// Ties one subject's kernels to its model's nodes.
class InPlace {
 public:
  InPlace(Subject& subject, const Platform& target, const HostContext& context)
      : model_(context.preparer.outline(subject.point, target)) {
    if (subject.compiled_with && subject.loadable.format == "tflite") {
      const std::shared_ptr<const Model> model = read_model(subject.loadable.file.path).model;
      compiled_.emplace(model->analyse(model->inputs(), {}), model->inputs());
    }
    add_calibration(subject, context.preparer.compiling());
    if (is_only_where_changed(context.method)) return;
    roof_work_ = add_roofs(subject, context.method, target, context.preparer.compiling());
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
      seen.roofs = roofs_of(roof_work_, measured, seen.latency_ms);
      rows = rows_of(measured, model_, compiled_, record);
      if (seen.roofs) {
        raise_roofs(*seen.roofs, rows, record.batch);
        place_under_roofs(rows, *seen.roofs, bytes_in_memory(roof_work_), record.batch);
      }
      seen.layers = transformed(rows, &TimedLayer::layer);
      visit.observations[name] = seen;
    }
    return {std::move(record), &model_.graph, std::move(rows)};
  }

 private:
  ResolvedModel model_;
  std::optional<Flow> compiled_;  // The runtime gets this graph, if that has other operators.
  RoofWork roof_work_;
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
