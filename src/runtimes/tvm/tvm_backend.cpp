#include <deque>
#include <functional>

#include <elf.h>
#include <tvm/ffi/container/tensor.h>
#include <tvm/ffi/function.h>

#include "base/clock.hpp"
#include "base/system/shared_library.hpp"
#include "runtimes/profiling.hpp"
#include "runtimes/tvm/tvm_machine.hpp"

namespace infermeter::tvm_runtime {
namespace {

// TVM has no profiler, but its virtual machine calls back before and after each function.
class Instrument {
 public:
  explicit Instrument(std::function<void()> wait_for_device) : wait_(std::move(wait_for_device)) {}

  // The result is what `set_instrument` takes.
  ffi::Function callback() {
    return ffi::Function::FromPacked([this](ffi::PackedArgs arguments, ffi::Any* answer) {
      note(arguments);
      *answer = 0;  // Zero tells the machine to go on.
    });
  }

  void begin_call() { calls_.emplace_back(); }

  KernelProfile finish() {
    ProfileWriter writer;
    for (const std::deque<Event>& call : calls_) {
      writer.begin_call();
      for (const auto& [name, operand_sizes, took] : call) {
        writer.add(
            {.name = name, .op = name, .clue = Kernel::Clue::order, .operand_sizes = operand_sizes},
            to_ms(took) * 1e3);
      }
    }
    return writer.finish(0);
  }

 private:
  struct Event {
    ffi::String name;
    std::vector<std::int64_t> operand_sizes;
    Duration took{};
  };

  // The arguments are the function, its name, whether it is yet to run, its result, and its own.
  void note(ffi::PackedArgs arguments) {
    constexpr int first_operand = 4;
    const auto name = arguments[1].cast<ffi::String>();
    // The virtual machine's own allocations and checks are no kernels.
    if (std::string_view(name.data(), name.size()).starts_with("vm.builtin.")) return;
    wait_();
    const Duration now = system_clock().now();
    if (arguments[2].cast<bool>()) {
      started_ = now;
      return;
    }
    Event& event = calls_.back().emplace_back(Event{.name = name, .took = now - started_});
    for (int i = first_operand; i < arguments.size() && calls_.size() == 1; ++i) {
      if (const auto tensor = arguments[i].try_cast<DLTensor*>(); tensor && *tensor != nullptr)
        event.operand_sizes.push_back(
            element_count({(*tensor)->shape, (*tensor)->shape + (*tensor)->ndim}));
    }
  }

  std::function<void()> wait_;
  std::vector<std::deque<Event>> calls_;
  Duration started_{};
};

// The loader would report another architecture as "no such file".
void require_own_architecture(const std::string& module) {
  const auto machine = [](const std::string& path) {
    const MappedFile file(path);
    Elf64_Ehdr header{};
    if (file.bytes().starts_with(ELFMAG))
      file.bytes().copy(reinterpret_cast<char*>(&header), sizeof header);
    return header.e_machine;
  };
  if (machine(module) != EM_NONE && machine(module) != machine("/proc/self/exe")) {
    throw Failure("the module was compiled for another CPU architecture than this machine's");
  }
}

ffi::Module load_here(const RequestedSettings& settings) {
  require_own_architecture(settings.model_path);
  // TVM reads these when it first needs its pool. Left alone, it pins its threads to cores.
  setenv("TVM_NUM_THREADS", std::to_string(settings.threads).c_str(), 1);
  setenv("TVM_BIND_THREADS", "0", 1);
  return global("ffi.Module.load_from_file.so")(settings.model_path, "so").cast<ffi::Module>();
}

class TvmLoadedModel final : public ProfiledModel {
 public:
  TvmLoadedModel(const RequestedSettings& settings, const std::vector<TensorSpec>& inputs,
                 DLDevice device)
      : machine_(load_here(settings), device, settings, inputs), effective_(machine_.settings()) {
    if (device.device_type == kDLCPU)
      effective_.threads = global("runtime.NumThreads")().cast<int>();
  }

  EffectiveSettings settings() const override { return effective_; }
  // A module is compiled for one target.
  std::optional<std::vector<std::string>> cpu_nodes() override {
    return std::vector<std::string>{};
  }
  void copy_in(const std::vector<Tensor>& inputs) override { machine_.copy_in(inputs); }

  void run() override try {
    if (instrument_) instrument_->begin_call();
    machine_.run();
  } catch (const ffi::Error& error) {
    throw Failure("inference failed: {}", explain(error));
  }

  void copy_out() override { machine_.copy_out(); }
  std::vector<Tensor> outputs() override { return machine_.outputs(); }

  void start_profile() override {
    machine_.function("set_instrument")(
        instrument_.emplace([this] { machine_.wait(); }).callback());
  }
  KernelProfile take_profile() override { return instrument_.value().finish(); }

 private:
  Machine machine_;
  EffectiveSettings effective_;
  std::optional<Instrument> instrument_;
};

class TvmBackend final : public ProfilingBackend {
 public:
  explicit TvmBackend(const std::string& library) : library_(library) {}

  RuntimeBuild describe() const override { return describe_library(library_); }

  std::vector<std::string> devices() override {
    return list_devices([&](const auto& settings) { return exists(settings); });
  }

  Placement identify(const RequestedSettings& settings) override {
    return identify_device(require_device(settings), settings);
  }

  std::unique_ptr<LoadedModel> load(const RequestedSettings& settings,
                                    const std::vector<TensorSpec>& inputs) override {
    return load_profiled(settings, inputs, false);
  }

  // The instrument is attached only by `start_profile`, so every model is loaded alike.
  std::unique_ptr<ProfiledModel> load_profiled(const RequestedSettings& settings,
                                               const std::vector<TensorSpec>& inputs,
                                               bool /*with_graph*/) override try {
    const DLDevice device = require_device(settings);
    require_as_compiled(settings);
    return std::make_unique<TvmLoadedModel>(settings, inputs, device);
  } catch (const ffi::Error& error) {
    throw Failure("TVM {} cannot load the module: {}", describe().version, explain(error));
  }

 private:
  // Each kind of GPU has a runtime library of its own.
  bool exists(const RequestedSettings& settings) const try {
    const std::optional<DLDevice> device = device_of(settings);
    if (!device || device->device_type == kDLCPU) return device.has_value();
    const SharedLibrary loaded(
        library_.parent_path() / fmt::format("libtvm_runtime_{}.so", settings.device_kind()), true);
    return attribute(*device, 0).cast<bool>();
  } catch (const std::exception&) {
    return false;
  }

  DLDevice require_device(const RequestedSettings& settings) {
    if (exists(settings)) return device_of(settings).value();
    throw_no_device("tvm", settings.device, devices(),
                    settings.device_kind() == "opencl"
                        ? "its wheel has no OpenCL runtime, which needs a build from source"
                        : "");
  }

  std::filesystem::path library_;
};

}  // namespace
}  // namespace infermeter::tvm_runtime

void infermeter::infermeter_open_backend_v7(const std::string& library,
                                            std::unique_ptr<Backend>& backend) {
  backend = std::make_unique<tvm_runtime::TvmBackend>(library);
}
