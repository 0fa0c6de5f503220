#include "passes/profile/host/stages.hpp"

namespace infermeter::profile_pass {
namespace {

void put_node_under(const std::string& stage, Operator& node) {
  put_under(stage, node.name);
  for (Operator& inner : node.body) put_node_under(stage, inner);
}

}  // namespace

void add_stage_nodes(Graph& pipeline, const std::string& stage, const Graph& own) {
  for (const Operator& node : own.operators)
    put_node_under(stage, pipeline.operators.emplace_back(node));
}

TimedLayer within_frame(TimedLayer row, const StageRecord& stage, const Record& pipeline) {
  row.layer =
      within_frame(std::move(row.layer), stage.name, stage.calls, stage.batch / pipeline.batch);
  row.error_ms *= stage.calls;
  for (double& share : row.shares) share *= stage.ms.value() / pipeline.latency_ms.value().median;
  return row;
}

}  // namespace infermeter::profile_pass
