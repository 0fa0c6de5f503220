#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "model/pieces.hpp"
#include "passes/profile/host/attribution.hpp"
#include "prepare/edge_tpu.hpp"
#include "scripted/scripted_bench.hpp"
#include "support.hpp"

namespace infermeter {
namespace {

using testing::DoubleNear;

// Operators that read the input, a weight or earlier results. The last one gives the output.
Flow any_flow() {
  const std::vector<std::string> types{"Conv",      "MatMul",           "Relu",          "Add",
                                       "Transpose", "DequantizeLinear", "QuantizeLinear"};
  std::vector<std::string> tensors{"weight", "x"};
  Graph graph;
  for (int left = *rc::gen::inRange(1, 25); left > 0; --left) {
    Operator node{
        "n" + std::to_string(left), *rc::gen::elementOf(types), {*rc::gen::elementOf(tensors)}};
    if (node.op == "Add") node.inputs.push_back(*rc::gen::elementOf(tensors));
    node.outputs = {{tensors.emplace_back("t" + std::to_string(left))}};
    graph.operators.push_back(node);
  }
  graph.outputs = graph.operators.back().outputs;
  return {graph, {{"x"}}};
}

RC_GTEST_PROP(Pieces, RunInOrderAndGiveTheOutput, ()) {
  const Flow flow = any_flow();
  std::set<std::string> known{"x"};
  std::vector<int> pieces_of(flow.size());
  for (const Piece& piece : plan_pieces(flow)) {
    std::set<std::string> inside{"weight"};
    for (const Flow::Source& input : piece.inputs) {
      RC_ASSERT(known.contains(input.tensor));
      inside.insert(input.tensor);
    }
    for (const std::size_t node : piece.nodes) {
      for (const std::string& input : flow[node].inputs) RC_ASSERT(inside.contains(input));
      inside.insert(flow[node].outputs[0].name);
      ++pieces_of[node];
    }
    for (const std::string& output : piece.outputs) RC_ASSERT(known.insert(output).second);
  }
  RC_ASSERT(known.contains("t1"));
  for (std::size_t node = 0; node < flow.size(); ++node) {
    if (!flow.is_constant(node) && flow[node].op != "DequantizeLinear")
      RC_ASSERT(pieces_of[node] == 1);
  }
}

RC_GTEST_PROP(Attribution, CountsEachKernelAndProductOnceWhateverTheProfileSays, ()) {
  const Flow flow = any_flow();
  std::vector<Kernel> kernels(*rc::gen::inRange(0, 25));
  for (Kernel& kernel : kernels) {
    kernel = {.name = *rc::gen::element<std::string>("n", "t", "other") +
                      std::to_string(*rc::gen::inRange(1, 25)),
              .op = *rc::gen::element("Conv", "Clamp", "Add", "Reorder", "Subgraph"),
              .clue = static_cast<Kernel::Clue>(*rc::gen::inRange(0, 4)),
              .position = *rc::gen::inRange<std::size_t>(0, 30),
              .operand_sizes = Shape(*rc::gen::inRange(0, 2), 1)};
  }
  std::vector<int> rows_of_kernel(kernels.size());
  std::vector<int> rows_of_node(flow.size());
  for (const Attribution& row : attribute(flow, kernels)) {
    for (const std::size_t kernel : row.kernels) ++rows_of_kernel[kernel];
    for (const std::size_t node : row.nodes) ++rows_of_node[node];
  }
  RC_ASSERT(rows_of_kernel == std::vector(kernels.size(), 1));
  for (std::size_t node = 0; node < flow.size(); ++node)
    RC_ASSERT(rows_of_node[node] == 1 || (rows_of_node[node] == 0 && !flow.is_product(node)));
}

// The kernels take 50%, 30% and 10% of a call of 1 ms, on a machine that slows by a third a second.
TEST(Profile, TakesOffTheCalibratedCostAndLeavesTheRest) {
  const auto slowing = [](double ms) {
    return [ms](const scripted::Call& call) { return ms * (1 + call.now_s / 3); };
  };
  const scripted::Profiler profiler{.within_us = 20, .outside_us = 30};
  const auto seen = scripted::profile_script(
      {.call_ms = slowing(1), .kernel_shares = {0.5, 0.3, 0.1}, .profiler = profiler},
      {.call_ms = slowing(0.1), .kernel_shares = std::vector(20, 0.05), .profiler = profiler});
  EXPECT_NEAR(seen.pass.event_cost_us.value(), 20, 0.05);
  ASSERT_GE(seen.kernels.value().shares.size(), 3);
  for (const std::vector<double>& launch : seen.kernels->shares)
    EXPECT_THAT(launch, ElementsAre(DoubleNear(0.5, 0.001), DoubleNear(0.3, 0.001),
                                    DoubleNear(0.1, 0.001)));
}

TEST(Profile, IsNotMovedByOneSlowCallInTen) {
  const auto hiccups = [](const scripted::Call& call) { return call.index % 10 == 9 ? 5.0 : 1.0; };
  const auto seen = scripted::profile_script({.call_ms = hiccups, .kernel_shares = {0.75, 0.25}},
                                             {.call_ms = hiccups, .kernel_shares = {1}});
  EXPECT_THAT(seen.kernels.value().shares[0],
              ElementsAre(DoubleNear(0.75, 1e-9), DoubleNear(0.25, 1e-9)));
  // A calibration that has become one kernel tells nothing.
  EXPECT_EQ(seen.pass.event_cost_us, std::nullopt);
}

// The profiler reads each kernel half a microsecond short, and so the last two as nothing.
TEST(Profile, GivesAKernelBelowItsResolutionNoMoreThanTheCallHasRoomFor) {
  const auto lasting = [](double ms) { return [ms](const scripted::Call& /*any*/) { return ms; }; };
  const scripted::Profiler rounding{.within_us = -0.5, .outside_us = 0.5};
  const auto seen = scripted::profile_script(
      {.call_ms = lasting(0.01), .kernel_shares = {0.96, 0.05, 0.05}, .profiler = rounding},
      {.call_ms = lasting(0.1), .kernel_shares = std::vector(20, 0.05), .profiler = rounding});
  EXPECT_THAT(
      seen.kernels.value().shares[0],
      ElementsAre(DoubleNear(0.96, 0.001), DoubleNear(0.02, 0.001), DoubleNear(0.02, 0.001)));
}

TEST(EdgeTpuLog, CountsOnlyWhatIsMapped) {
  const EdgeTpuLog log = read_edge_tpu_log(
      "Edge TPU Compiler version 14.1.3\r\nInput: 2 a.tflite\r\n\r\nOperator   Count   "
      "Status\r\n\r\n"
      "ADD   2   Mapped to Edge TPU\r\nADD   1   Operation is otherwise supported, but not "
      "mapped\r\n");
  EXPECT_EQ(log.version, "14.1.3");
  EXPECT_EQ(log.mapped, 2);
  EXPECT_THAT(log.unmapped,
              ElementsAre("1 ADD (Operation is otherwise supported, but not mapped)"));
  EXPECT_THAT(error_of<Failure>([] { read_edge_tpu_log("Compilation failed"); }),
              HasSubstr("does not tell"));
}

TEST(EdgeTpuLog, OfTheRealCompiler) {
  const std::filesystem::path corpus = environment_variable("INFERMETER_CORPUS");
  if (corpus.empty()) GTEST_SKIP() << "INFERMETER_CORPUS is not set";
  const EdgeTpuLog log =
      read_edge_tpu_log(read_text(corpus / "coral" / "test_model_quant_edgetpu.log"));
  EXPECT_EQ(log.mapped, 5);
  EXPECT_EQ(log.unmapped.size(), 3);
}

}  // namespace
}  // namespace infermeter
