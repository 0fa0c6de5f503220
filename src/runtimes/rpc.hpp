#pragma once

#include "base/clock.hpp"
#include "base/machine/platform.hpp"
#include "base/machine/remote_use.hpp"
#include "runtimes/backend.hpp"

namespace infermeter {

// A backend that can run models on its runtime's own server derives from these classes.

struct RpcServer {
  std::string target;
  Duration lease{};    // After this, the server ends the connection and is free again.
  Duration timeout{};  // A tracker has this long to answer.
};

class RpcModel : public LoadedModel {
 public:
  // Times the calls by the server's clock, after one call that is not timed.
  virtual std::vector<Duration> time_calls(int calls) = 0;
};

// This backend loads RpcModels. The backends of one process share a connection to each server.
class RpcBackend : public Backend {
 public:
  virtual Platform platform() = 0;
  // Returns the costs since this was last asked.
  virtual RemoteUse take_use() = 0;
};

// Opening the backend waits for a free device.
extern "C" __attribute__((visibility("default"))) void infermeter_open_rpc_backend_v1(
    const std::string& library, const RpcServer& server, std::unique_ptr<Backend>& backend);

constexpr const char* rpc_backend_entry_point = "infermeter_open_rpc_backend_v1";

}  // namespace infermeter
