#pragma once

#include "model/graph.hpp"
#include "prepare/steps.hpp"

// These functions run Coral's `edgetpu_compiler`.
namespace infermeter {

constexpr std::string_view edge_tpu_operator = "edgetpu-custom-op";

struct EdgeTpuLog {
  std::string version;
  std::int64_t mapped = 0;
  std::vector<std::string> unmapped;  // Each reads like "2 LEAKY_RELU (Operation not supported)".
};
// Throws Failure unless the text has the table of operators.
EdgeTpuLog read_edge_tpu_log(std::string_view text);

// Replaces the subject's model, unless that is compiled already. Throws Failure, also if the
// compiler maps no operator. Those that it leaves to the CPU get a warning.
void compile_for_edge_tpu(Subject& subject, const Graph& graph, const CompileSettings& settings);

}  // namespace infermeter
