#include "passes/latency/reference_network.hpp"

namespace infermeter::latency_pass {

using namespace std::chrono_literals;

ReferenceNetwork::ReferenceNetwork(const Subject& network, const Testbed& testbed)
    : model_(network, Method{}, 1, true, testbed.clock) {
  if (network.error) model_.fail(*network.error);
  model_.fit_warm_up_to(50ms);
  model_.launch(testbed.launcher);
}

std::optional<int> ReferenceNetwork::find_free_core(const std::vector<int>& cores) {
  model_.move_within(cores);
  time_ms(std::nullopt, {});
  return model_.last_core();
}

std::optional<double> ReferenceNetwork::time_ms(std::optional<int> core, Duration turn) {
  if (core) model_.move_to(*core);
  model_.begin_round({});
  model_.time_block(turn);
  model_.end_round(nullptr);
  if (model_.failed()) return std::nullopt;
  return model_.timings().rounds.back().calm_ms.value().call;
}

}  // namespace infermeter::latency_pass
