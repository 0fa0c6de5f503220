#pragma once

#include <optional>
#include <span>

#include "worker/feeder.hpp"
#include "worker/protocol.hpp"

namespace infermeter {

// What a workload calls, and what it keeps between the blocks of one loaded model.
struct Calls {
  LoadedModel& model;
  Clock& clock;
  const Probes& probes;
  Feeder& feeder;
  std::span<Duration> times;  // A block has room for this many calls, and writes their times here.
  bool resets_state = false;
  bool has_one_thread = false;
  std::optional<Duration> last_mean;  // A call took this long in the last block.

  void discard(int count) const;
  bool needs_preparing() const { return resets_state || feeder.is_on(); }
  // Does what comes before a timed call, outside the clock.
  void prepare() const;
  // Does the same, and returns by how much reading the data has delayed a call that is due then.
  Duration prepare_by(Duration due) const;
};

// A workload is one way of making a block's calls, such as in a tight loop or at a pace.
using Workload = Block(Calls& calls, const BlockRequest& request);

inline bool is_local(const LoadedModel& model) {
  return dynamic_cast<const RpcModel*>(&model) == nullptr;
}

Workload& workload_for(const LoadedModel& model, const BlockRequest& request);

}  // namespace infermeter
