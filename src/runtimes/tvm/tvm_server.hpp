#pragma once

#include "base/machine/target.hpp"
#include "runtimes/rpc.hpp"
#include "runtimes/tvm/tvm_machine.hpp"

namespace infermeter::tvm_runtime {

// This connection to a stock RPC server holds that server's device.
class Server {
 public:
  // Returns the connection that this process has, or else a new one. Throws Failure.
  static std::shared_ptr<Server> of(const RpcServer& wanted);
  explicit Server(const RpcServer& wanted);

  // Turns the ffi::Error of `work` into a Failure that tells a lost server from its complaint.
  template <typename Work>
  auto attempt(std::string_view activity, Work work) const try {
    return work();
  } catch (const ffi::Error& error) {
    fail(activity, error);
  }

  // These throw ffi::Error.
  ffi::Module load(const std::string& file, RemoteUse& use);
  DLDevice device(DLDevice plain) const;
  // Returns the number of threads that came into effect.
  int use_threads(int threads);

  const Platform& platform() const { return platform_; }
  RemoteUse take_use() {
    return std::exchange(use_, {.devices = use_.devices, .round_trip_ms = use_.round_trip_ms});
  }
  bool has_most_of_its_lease() const { return system_clock().now() - opened_ < lease_ / 4; }

 private:
  void connect(const Target& target, const RpcServer& wanted);
  void ask_platform(const Target& target);
  ffi::Function function(const char* name) const {
    return (*connection_)->GetFunction(name).value();
  }
  bool is_lost(const ffi::Error& error) const;
  [[noreturn]] void fail(std::string_view activity, const ffi::Error& error) const;

  std::optional<ffi::Module> connection_;
  std::string name_;
  Duration lease_;
  Duration opened_{};
  Platform platform_;
  RemoteUse use_;
  std::optional<int> threads_;
  int uploads_ = 0;
};

}  // namespace infermeter::tvm_runtime
