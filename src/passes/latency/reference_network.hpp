#pragma once

#include <optional>

#include "measure/pass.hpp"
#include "measure/timed_model.hpp"

namespace infermeter::latency_pass {

// A fixed network in a worker of its own, which feels a neighbour as other networks do.
class ReferenceNetwork {
 public:
  // The subject must outlive this. A network that cannot be launched gives no times.
  ReferenceNetwork(const Subject& network, const Testbed& testbed);

  // Returns the time of its calmest calls on that core.
  std::optional<double> time_ms(std::optional<int> core, Duration turn);
  // Returns the one of these cores on which the scheduler now runs the network.
  std::optional<int> find_free_core(const std::vector<int>& cores);

 private:
  TimedModel model_;
};

}  // namespace infermeter::latency_pass
