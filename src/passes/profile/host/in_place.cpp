#include <algorithm>
#include <span>
#include <utility>

#include "base/lists.hpp"
#include "base/text.hpp"
#include "measure/outputs/widening.hpp"
#include "model/tflite/rewriting/writer.hpp"
#include "networks/to_onnx.hpp"
#include "passes/host_step.hpp"
#include "passes/profile/host/attribution.hpp"
#include "passes/profile/profile.hpp"
#include "passes/summary.hpp"
#include "prepare/layer_description.hpp"
#include "prepare/steps.hpp"
#include "stats/interval.hpp"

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

Flow flow_of(ResolvedModel resolved) { return {std::move(resolved.graph), resolved.inputs}; }

// The compiler keeps the names of the nodes that it leaves, and makes one block of the others.
void trace_to_source(std::vector<Attribution>& rows, const Flow& compiled, const Flow& source) {
  std::map<std::pair<std::string, std::string>, std::size_t> unseen;
  for (std::size_t node = 0; node < source.size(); ++node)
    unseen[{source[node].name, source[node].op}] = node;
  for (Attribution& row : rows) {
    std::vector<std::size_t> nodes;
    for (const std::size_t node : row.nodes) {
      if (auto found = unseen.extract({compiled[node].name, compiled[node].op}))
        nodes.push_back(found.mapped());
    }
    row.nodes = nodes;
    row.first_named.reset();
    if (nodes.empty() && row.kind == "nodes") row.kind = "unmapped";
  }
  const auto block = std::ranges::find(rows, "block", &Attribution::kind);
  if (block == rows.end()) return;
  for (const auto& [name, node] : unseen) block->nodes.push_back(node);
  std::ranges::sort(block->nodes);
}

Layer layer_of(const Attribution& row, const Flow& flow, const std::vector<Kernel>& kernels,
               const Record& record) {
  Layer layer{.device = record.device, .kind = row.kind};
  if (row.kind != "unmapped") layer.macs = 0;
  const auto products =
      std::ranges::count_if(row.nodes, [&](std::size_t node) { return flow.is_product(node); });
  if (!row.nodes.empty()) {
    const std::size_t named =
        products == 0 && row.first_named ? *row.first_named : principal_of(flow, row.nodes);
    describe_nodes(layer, flow, row.nodes, named, record.batch);
  }
  const auto own = transformed(row.kernels, [&](std::size_t kernel) { return kernels[kernel]; });
  layer.kernels = transformed(own, &Kernel::name);
  if (row.kernels.empty()) return layer;
  layer.precision = principal_precision(own);
  const Kernel& first = kernels[row.kernels[0]];
  layer.device = first.device.value_or(record.device);
  // Several nodes that make up one known operator, such as a LayerNormalization, go by its type.
  const bool is_compound = first.clue == Kernel::Clue::name && products != 1 &&
                           layer.other_ops.size() > 1 && first.op != "Subgraph";
  if (row.kind != "nodes") layer.name = first.name;
  if (row.kind == "nodes" && !is_compound) return layer;
  const std::string op = trimmed(first.op.substr(0, first.op.find('(')));
  if (!layer.op.empty()) layer.other_ops.insert(layer.other_ops.begin(), layer.op);
  std::erase(layer.other_ops, layer.op = op);
  return layer;
}

// Taking off the profiler's cost can leave a tiny kernel below zero.
void set_time(Layer& layer, const Attribution& row, const KernelShares& measured,
              double latency_ms) {
  std::vector<double> ms;
  for (const std::vector<double>& launch : measured.shares) {
    double share = 0;
    for (const std::size_t kernel : row.kernels) share += launch[kernel];
    ms.push_back(share * latency_ms);
  }
  const stats::Interval interval = stats::signed_median_interval(ms);
  const double error_ms = measured.error_us * static_cast<double>(row.kernels.size()) / 1e3;
  layer.ms = std::max(interval.estimate, 0.0);
  // A row that outlasts the whole call is mostly the profiler's cost, as in a loop of tiny kernels.
  layer.ci_low = interval.low - error_ms > latency_ms ? 0 : std::max(interval.low - error_ms, 0.0);
  layer.ci_high = std::max(interval.high, 0.0) + error_ms;
}

// Ties one subject's kernels to its model's nodes.
class InPlace {
 public:
  InPlace(Subject& subject, Preparer& preparer, const Platform& target)
      : source_(flow_of(preparer.outline(subject.point, target))) {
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
      std::vector<Attribution> rows = attribute(
          compiled_ ? *compiled_ : source_, measured.kernels, measured.graph,
          record.placement.value_or(Placement{}).cpu_nodes.value_or(std::vector<std::string>{}));
      if (compiled_) trace_to_source(rows, *compiled_, source_);
      seen.latency_ms = record.latency_ms.value().median;
      for (const Attribution& row : rows)
        set_time(seen.layers.emplace_back(layer_of(row, source_, measured.kernels, record)), row,
                 measured, seen.latency_ms);
      visit.observations[name] = seen;
    }
  }

 private:
  Flow source_;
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
