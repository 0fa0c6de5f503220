#include "passes/profile/host/rows.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/lists.hpp"
#include "base/text.hpp"
#include "measure/outputs/widening.hpp"
#include "model/bodies.hpp"
#include "passes/profile/host/attribution.hpp"
#include "passes/profile/host/claims.hpp"
#include "runtimes/catalogue.hpp"
#include "stats/interval.hpp"

namespace infermeter::profile_pass {
namespace {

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

// A runtime that tells no types computes a float model at the point's precision. A TFLite operator
// on the CPU computes in the type that the file gives its result.
std::optional<std::string> untold_precision(const Operator& node, const Record& record) {
  const RuntimeDeclaration& runtime = runtime_named(record.runtime.name);
  if (has(runtime.tells_precision_on, "cpu") || node.outputs.empty() || node.in_integers)
    return std::nullopt;
  const DType type = node.outputs[0].dtype;
  if (type == DType::float32 && record.precision == "fp32") return "fp32";
  if (type == DType::unknown || type == DType::float32 || has(runtime.widens_quantised_on, "cpu"))
    return std::nullopt;
  return precision_name(type);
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
  if (!layer.precision && !row.nodes.empty() && own[0].device.value_or(record.device) == "cpu")
    layer.precision = untold_precision(flow[principal_of(flow, row.nodes)], record);
  const Kernel& first = kernels[row.kernels[0]];
  layer.device = first.device.value_or(record.device);
  // Several nodes that make up one known operator, such as a LayerNormalization, go by its type.
  const bool is_compound = first.clue == Kernel::Clue::name && products != 1 &&
                           layer.other_ops.size() > 1 && first.op != "Subgraph";
  if (row.kind == "nodes" && !is_compound && !row.nodes.empty()) return layer;
  if (row.kind != "nodes" || row.nodes.empty()) layer.name = first.name;
  if (first.may_stand_alone && row.nodes.empty()) {
    layer.module = first.module;
    layer.macs =
        first.macs ? std::optional(std::llround(*first.macs) / record.batch) : std::nullopt;
  }
  const std::string op = trimmed(first.op.substr(0, first.op.find('(')));
  if (!layer.op.empty()) layer.other_ops.insert(layer.other_ops.begin(), layer.op);
  std::erase(layer.other_ops, layer.op = op);
  return layer;
}

// Taking off the profiler's cost can leave a tiny kernel below zero.
void set_time(TimedLayer& timed, const std::vector<std::size_t>& kernels,
              const KernelShares& measured, double latency_ms) {
  for (const std::vector<double>& launch : measured.shares) {
    double& share = timed.shares.emplace_back();
    for (const std::size_t kernel : kernels) share += launch[kernel];
  }
  for (const std::size_t position : kernels) {
    const Kernel& kernel = measured.kernels[position];
    timed.error_ms += measured.error_us * (kernel.runs + kernel.inner_events) / 1e3;
  }
  const auto ms = transformed(timed.shares, [&](double share) { return share * latency_ms; });
  // A brief profile has one launch, which gives no interval.
  const stats::Interval interval =
      ms.size() > 1 ? stats::signed_median_interval(ms) : stats::Interval{ms.at(0), ms[0], ms[0]};
  const double error_ms = timed.error_ms;
  Layer& layer = timed.layer;
  layer.ms = std::max(interval.estimate, 0.0);
  // A row that outlasts the whole call is mostly the profiler's cost, as in a loop of tiny kernels.
  layer.ci_low = interval.low - error_ms > latency_ms ? 0 : std::max(interval.low - error_ms, 0.0);
  layer.ci_high = std::max(interval.high, 0.0) + error_ms;
}

// The kernels of the main graph, or of one caller's bodies.
struct Level {
  std::vector<Kernel> kernels;
  std::vector<std::size_t> positions;  // These are the kernels' places in the whole profile.
  std::vector<ExecutedNode> executed;
  std::optional<std::string> caller;  // This is the name of its row.
};

class RowMaker {
 public:
  RowMaker(const KernelShares& measured, const Record& record)
      : measured_(measured), record_(record) {}

  Level level_within(const std::string& key) const {
    Level level;
    for (std::size_t i = 0; i < measured_.kernels.size(); ++i) {
      if (measured_.kernels[i].within != key) continue;
      level.kernels.push_back(measured_.kernels[i]);
      level.positions.push_back(i);
    }
    return level;
  }

  void add(const std::vector<Attribution>& rows, const Flow& flow, const Level& level) {
    const std::vector<const ExecutedNode*> executed = pair_with(level.kernels, level.executed);
    for (const Attribution& row : rows) {
      // A product of a body that has no kernel is in the branch that was not taken.
      if (level.caller && row.kernels.empty()) continue;
      const std::size_t position = rows_.size();
      rows_.push_back(row_of(row, flow, level));
      for (const std::size_t kernel : row.kernels) {
        if (level.kernels[kernel].inner_events > 0)
          add_bodies(position, row, flow, level.kernels[kernel], executed[kernel]);
      }
    }
  }

  std::vector<TimedLayer> take() { return std::move(rows_); }

 private:
  TimedLayer row_of(const Attribution& row, const Flow& flow, const Level& level) const {
    TimedLayer timed{.layer = layer_of(row, flow, level.kernels, record_),
                     .weight_bytes = weight_bytes_of(flow, row.nodes)};
    set_time(timed, transformed(row.kernels, [&](std::size_t i) { return level.positions[i]; }),
             measured_, record_.latency_ms.value().median);
    // The graph's tensors are those of the prompt, and not of the steps that follow it.
    if (record_.requested.generates()) timed.layer.bytes.reset();
    if (!level.caller) return timed;
    Layer& layer = timed.layer;
    layer.within = level.caller;
    layer.runs = level.kernels[row.kernels[0]].runs;
    // Such a row may hold the products of both branches.
    if (layer.kind == "unmapped") layer.macs = layer.bytes = std::nullopt;
    for (std::optional<std::int64_t>* count : {&layer.macs, &layer.bytes}) {
      if (*count) *count = std::llround(static_cast<double>(**count) * *layer.runs);
    }
    return timed;
  }

  // The caller's row keeps only the work of calling.
  void add_bodies(std::size_t position, const Attribution& row, const Flow& flow,
                  const Kernel& kernel, const ExecutedNode* executed) {
    Layer& caller = rows_[position].layer;
    caller.macs = 0;
    caller.bytes.reset();
    Level level = level_within(kernel.key());
    level.executed = executed_inside(executed, level.kernels);
    level.caller = caller.name;
    const auto node =
        std::ranges::find_if(row.nodes, [&](std::size_t each) { return !flow[each].body.empty(); });
    const Flow inside = node == row.nodes.end() ? Flow({}, {}) : flow_inside(flow, *node);
    add(attribute(inside, level.kernels, level.executed), inside, level);
  }

  const KernelShares& measured_;
  const Record& record_;
  std::vector<TimedLayer> rows_;
};

// A caller's own time is a small difference of two large ones, of which the profiler's cost is one.
// It can be no more than the other rows leave of the call.
void bound_callers(std::vector<TimedLayer>& rows, double latency_ms) {
  std::set<std::string> callers;
  double rest_ms = latency_ms;
  for (const TimedLayer& row : rows) {
    if (row.layer.within) callers.insert(*row.layer.within);
  }
  for (const TimedLayer& row : rows)
    rest_ms -= callers.contains(row.layer.name) ? 0 : row.layer.ms.value();
  for (TimedLayer& row : rows) {
    Layer& layer = row.layer;
    if (!callers.contains(layer.name) || layer.ms <= rest_ms) continue;
    layer.ms = std::max(rest_ms, 0.0);
    layer.ci_low = 0;
  }
}

}  // namespace

std::vector<TimedLayer> rows_of(const KernelShares& measured, const ResolvedModel& model,
                                const std::optional<Flow>& compiled, const Record& record) {
  RowMaker maker(measured, record);
  Level main = maker.level_within("");
  main.executed = nodes_of(measured.graph);
  const Flow source(without_dissolved_branches(model.graph, main.kernels), model.inputs);
  std::vector<Attribution> rows =
      attribute(compiled ? *compiled : source, main.kernels, main.executed,
                record.placement.value_or(Placement{}).cpu_nodes.value_or(Row{}));
  if (compiled) trace_to_source(rows, *compiled, source);
  maker.add(rows, source, main);
  std::vector<TimedLayer> all = maker.take();
  bound_callers(all, record.latency_ms.value().median);
  return all;
}

}  // namespace infermeter::profile_pass
