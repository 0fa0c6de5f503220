#pragma once

#include "base/json_fwd.hpp"
#include "base/machine/target.hpp"
#include "base/system/channel.hpp"

namespace infermeter::tvm_runtime {

// This is a client of TVM's tracker, since TVM's runtime has none. Every method throws Failure.
class Tracker {
 public:
  Tracker(const Target& tracker, Duration timeout);

  // Waits until one of the key's devices is free. The key that comes with it is good for one
  // connection, and the device is free again when that ends.
  Target request(Duration longest_wait);

 private:
  void require_key();
  Json ask(const Json& message, Duration timeout);

  Target tracker_;
  Duration timeout_;
  Channel channel_;
};

}  // namespace infermeter::tvm_runtime
