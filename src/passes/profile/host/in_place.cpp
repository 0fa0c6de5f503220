#include <algorithm>
#include <span>
#include <utility>

#include "base/lists.hpp"
#include "base/text.hpp"
#include "model/tflite/rewriting/writer.hpp"
#include "networks/to_onnx.hpp"
#include "passes/host_step.hpp"
#include "passes/profile/host/rows.hpp"
#include "passes/profile/profile.hpp"
#include "passes/summary.hpp"
#include "prepare/steps.hpp"

namespace infermeter::profile_pass {
namespace {

// The calibration is convolutions of a microsecond or two. They differ, so that whole microseconds
// round both ways.
Subject calibration_for(const Subject& whole, const CompileSettings& settings) {
  constexpr int size = 8;
  std::vector<int> channels{3};
  for (int layer = 0; layer < 48; ++layer)
    channels.push_back(layer % 3 == 0 ? 48 : 32 - 16 * (layer % 2));
  ModelFile model{.format = "onnx"};
  Artefact file;
  if (has(runtime_named(whole.point.runtime).formats, "onnx")) {
    networks::Builder builder("calibration", size, channels.back());
    networks::Features features = builder.input();
    for (std::size_t i = 1; i < channels.size(); ++i)
      features = builder.conv_relu(features, channels[i]);
    builder.global_pool(features);
    const networks::Blueprint blueprint = builder.finish();
    model.model = networks::structure_of(blueprint);
    file = Artefact::of(networks::serialise(blueprint, 0));
  } else {
    file = Artefact::of(tflite_format::convolution_chain(size, channels));
    model = read_model(file.path);
  }
  const Port& input = model.model->inputs()[0];
  InputPlan plan{.tensor = {{input.name, input.dtype}}, .fill = Fill::unit};
  for (const Dimension& dimension : input.dimensions.value())
    plan.tensor.spec.shape.push_back(dimension.size.value_or(1));
  Subject untuned = whole;
  untuned.point.options.erase(runtime_named(whole.point.runtime).tuning_option);
  return part_of(untuned, "fp32", model, file, {plan}, settings);
}

// Ties one subject's kernels to its model's nodes.
class InPlace {
 public:
  InPlace(Subject& subject, Preparer& preparer, const Platform& target)
      : model_(preparer.outline(subject.point, target)) {
    if (subject.compiled_with && subject.loadable.format == "tflite") {
      const std::shared_ptr<const Model> model = read_model(subject.loadable.file.path).model;
      compiled_.emplace(model->analyse(model->inputs(), {}), model->inputs());
    }
    const std::string device_kind = subject.point.device_kind();
    const std::vector<std::string>& formats = runtime_named(subject.point.runtime).formats;
    const bool reads_a_chain = has(formats, "onnx") || has(formats, "tflite");
    if (!reads_a_chain || subject.holds_device ||
        has(runtime_named(subject.point.runtime).own_timers_on, device_kind))
      return;
    if (Subject chain = calibration_for(subject, preparer.compiling()); !chain.error)
      subject.parts.push_back(std::move(chain));
  }

  void finish(Evidence& evidence) const {
    const Record record = infermeter::summarise(evidence);
    for (Visit& visit : evidence.visits) {
      if (!visit.observations.contains(name)) continue;
      Observation seen = visit.observations[name];
      const KernelShares measured = std::exchange(seen.kernels, std::nullopt).value();
      seen.latency_ms = record.latency_ms.value().median;
      seen.layers = transformed(rows_of(measured, model_, compiled_, record), &TimedLayer::layer);
      visit.observations[name] = seen;
    }
  }

 private:
  ResolvedModel model_;
  std::optional<Flow> compiled_;  // The runtime gets this graph, if that has other operators.
};

Finisher prepare(std::span<Subject> subjects, const Platform& target, const HostContext& context) {
  std::map<std::size_t, InPlace> each;
  for (std::size_t i = 0; i < subjects.size(); ++i) {
    if (!subjects[i].error) each.try_emplace(i, subjects[i], context.preparer, target);
  }
  return [each = std::move(each)](std::span<Evidence> evidence) {
    for (const auto& [i, in_place] : each) in_place.finish(evidence[i]);
  };
}

}  // namespace

HostStep host_step() { return {name, prepare}; }

}  // namespace infermeter::profile_pass
