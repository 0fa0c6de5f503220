#include "passes/profile/host/stages.hpp"

namespace infermeter::profile_pass {
namespace {

void put_under(const std::string& stage, std::string& own_name) {
  own_name.insert(0, own_name.starts_with('/') ? stage : stage + "/");
}

void put_under(const std::string& stage, Operator& node) {
  put_under(stage, node.name);
  for (Operator& inner : node.body) put_under(stage, inner);
}

}  // namespace

void add_stage_nodes(Graph& pipeline, const std::string& stage, const Graph& own) {
  for (const Operator& node : own.operators)
    put_under(stage, pipeline.operators.emplace_back(node));
}

TimedLayer within_frame(TimedLayer row, const StageRecord& stage, const Record& pipeline) {
  Layer& layer = row.layer;
  put_under(stage.name, layer.name);
  for (std::string& node : layer.nodes) put_under(stage.name, node);
  for (std::string& kernel : layer.kernels) put_under(stage.name, kernel);
  if (layer.within) put_under(stage.name, *layer.within);
  layer.module = stage.name + (layer.module ? "/" + *layer.module : "");
  for (std::optional<double>* ms : {&layer.ms, &layer.ci_low, &layer.ci_high})
    ms->value() *= stage.calls;
  if (layer.macs) *layer.macs *= stage.calls * stage.batch / pipeline.batch;
  if (layer.bytes) *layer.bytes *= stage.calls;
  row.error_ms *= stage.calls;
  for (double& share : row.shares) share *= stage.ms.value() / pipeline.latency_ms.value().median;
  return row;
}

}  // namespace infermeter::profile_pass
