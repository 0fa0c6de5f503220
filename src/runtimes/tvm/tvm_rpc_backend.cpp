#include <cstring>

#include "base/lists.hpp"
#include "runtimes/tvm/tvm_server.hpp"

namespace infermeter::tvm_runtime {
namespace {

class TvmRpcModel final : public RpcModel {
 public:
  TvmRpcModel(std::shared_ptr<Server> server, const ffi::Module& library, DLDevice device,
              const RequestedSettings& settings, const std::vector<TensorSpec>& inputs)
      : server_(std::move(server)),
        device_(server_->device(device)),
        threads_(settings.threads),
        machine_(library, device_, settings, inputs),
        effective_(machine_.settings()) {
    if (device.device_type == kDLCPU) effective_.threads = server_->use_threads(threads_);
  }

  EffectiveSettings settings() const override { return effective_; }
  std::optional<std::vector<std::string>> cpu_nodes() override {
    return std::vector<std::string>{};
  }

  void copy_in(const std::vector<Tensor>& inputs) override {
    server_->attempt("copying tensors", [&] {
      machine_.copy_in(inputs);
      machine_.bind_inputs();
    });
  }
  void run() override {
    server_->attempt("an inference", [&] { machine_.run(); });
  }
  void copy_out() override {
    server_->attempt("copying tensors", [&] { machine_.copy_out(); });
  }
  std::vector<Tensor> outputs() override {
    return server_->attempt("copying tensors", [&] { return machine_.outputs(); });
  }

  std::vector<Duration> time_calls(int calls) override {
    const ffi::Bytes answer = server_->attempt("an inference", [&] {
      // Another model on this server may have set another number of threads.
      if (effective_.threads) server_->use_threads(threads_);
      machine_.forget_outputs();
      // Each repeat is one call, with no least length, pause or flush of the caches.
      const auto evaluate = global("runtime.RPCTimeEvaluator")(
          machine_.module(), "invoke_stateful", static_cast<int>(device_.device_type),
          device_.device_id, 1, calls, 0, 100, 0, 1, 0, "");
      return evaluate.cast<ffi::Function>()(machine_.entry()).cast<ffi::Bytes>();
    });
    std::vector<double> seconds(calls);
    if (answer.size() != seconds.size() * sizeof(double))
      throw Failure("the TVM server did not time each call");
    std::memcpy(seconds.data(), answer.data(), answer.size());
    return transformed(seconds, from_seconds);
  }

 private:
  std::shared_ptr<Server> server_;
  DLDevice device_;
  int threads_;
  Machine machine_;
  EffectiveSettings effective_;
};

class TvmRpcBackend final : public RpcBackend {
 public:
  TvmRpcBackend(std::string library, RpcServer wanted)
      : library_(std::move(library)), wanted_(std::move(wanted)), server_(Server::of(wanted_)) {}

  RuntimeBuild describe() const override { return describe_library(library_); }
  Platform platform() override { return server_->platform(); }
  RemoteUse take_use() override {
    use_.add(server_->take_use());
    return std::exchange(use_, {});
  }

  std::vector<std::string> devices() override {
    return list_devices([&](const auto& settings) { return exists(device_of(settings).value()); });
  }

  Placement identify(const RequestedSettings& settings) override {
    const DLDevice device = server_->device(require_device(settings));
    return server_->attempt("finding the device",
                            [&] { return identify_device(device, settings); });
  }

  std::unique_ptr<LoadedModel> load(const RequestedSettings& settings,
                                    const std::vector<TensorSpec>& inputs) override {
    require_as_compiled(settings);
    // A worker that loads one layer after another would outlast its lease.
    if (server_.use_count() == 1 && !server_->has_most_of_its_lease()) {
      server_.reset();
      server_ = Server::of(wanted_);
    }
    const DLDevice device = require_device(settings);
    return server_->attempt("loading the module", [&] {
      return std::make_unique<TvmRpcModel>(server_, server_->load(settings.model_path, use_),
                                           device, settings, inputs);
    });
  }

 private:
  bool exists(DLDevice device) const {
    return device.device_type == kDLCPU || server_->attempt("finding the device", [&] {
      return attribute(server_->device(device), 0).cast<bool>();
    });
  }

  DLDevice require_device(const RequestedSettings& settings) {
    if (const std::optional<DLDevice> device = device_of(settings); device && exists(*device))
      return *device;
    throw_no_device("the TVM server", settings.device, devices());
  }

  std::string library_;
  RpcServer wanted_;
  std::shared_ptr<Server> server_;
  RemoteUse use_;
};

}  // namespace
}  // namespace infermeter::tvm_runtime

void infermeter::infermeter_open_rpc_backend_v1(const std::string& library, const RpcServer& server,
                                                std::unique_ptr<Backend>& backend) {
  backend = std::make_unique<tvm_runtime::TvmRpcBackend>(library, server);
}
