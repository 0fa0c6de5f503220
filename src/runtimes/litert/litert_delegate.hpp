#pragma once

#include "runtimes/backend.hpp"
#include "runtimes/litert/litert_api.hpp"

namespace infermeter::litert {

// A delegate is a library that reaches the device: libedgetpu, or that of `--option delegate=`.
bool uses_delegate(const RequestedSettings& settings);
// Such an option goes to the delegate, and not to LiteRT.
bool is_delegate_option(const std::string& key);

// Lists the Edge TPUs as --device names them. Without libedgetpu there are none.
std::vector<std::string> edge_tpus();

// One of TensorFlow Lite's external delegates holds its device for as long as this object lives.
class ExternalDelegate {
 public:
  // Throws Refusal if the library or the device is not there.
  explicit ExternalDelegate(const RequestedSettings& settings);

  const Placement& placement() const { return placement_; }
  // This object must outlive the environment's models.
  void register_in(const Api& api, Handle environment) const;

 private:
  Placement placement_;
  Owned delegate_{nullptr, nullptr};
};

}  // namespace infermeter::litert
