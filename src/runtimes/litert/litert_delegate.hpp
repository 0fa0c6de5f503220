#pragma once

#include "runtimes/backend.hpp"
#include "runtimes/litert/litert_api.hpp"

namespace infermeter::litert {

// Whether the device is reached through a library of its own: an Edge TPU, or `--option delegate=`.
bool uses_delegate(const RequestedSettings& settings);
// Those that go to that library, and not to LiteRT.
bool is_delegate_option(const std::string& key);

// As --device names them. None without libedgetpu.
std::vector<std::string> edge_tpus();

// One of TensorFlow Lite's external delegates, which holds its device for as long as it lives.
class ExternalDelegate {
 public:
  // Throws Refusal if the library or the device is not there.
  explicit ExternalDelegate(const RequestedSettings& settings);

  const Placement& placement() const { return placement_; }
  // It must outlive the environment's models.
  void register_in(const Api& api, Handle environment) const;

 private:
  Placement placement_;
  Owned delegate_{nullptr, nullptr};
};

}  // namespace infermeter::litert
