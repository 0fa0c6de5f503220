#include <elf.h>

#include <cstring>

#include <tvm/ffi/container/shape.h>
#include <tvm/ffi/container/tensor.h>
#include <tvm/ffi/extra/module.h>
#include <tvm/ffi/function.h>

#include "runtimes/support.hpp"
#include "runtimes/tvm/tvm_instrument.hpp"

namespace infermeter::tvm_runtime {
namespace {

namespace ffi = ::tvm::ffi;

ffi::Function global(const char* name) { return ffi::Function::GetGlobalRequired(name); }

std::string explain(const ffi::Error& error) {
  return rewritten(
             error.message(),
             {{R"(Check failed: .*? : )", ""},
              {R"(ErrorContext\(fn=main, loc=param\[\d+\], param=(\w+), annotation=(.*?\))\))",
               "input '$1' is $2:"}})
      .substr(0, 500);
}

// DLPack and our types share their names.
DLDataType dlpack_type(DType dtype) {
  return ffi::StringToDLDataType(std::string(dtype_name(dtype)));
}

std::optional<DLDevice> device_of(const RequestedSettings& settings) {
  static const std::map<std::string, DLDeviceType> types{
      {"cpu", kDLCPU}, {"cuda", kDLCUDA}, {"opencl", kDLOpenCL}};
  const auto type = types.find(settings.device_kind());
  if (type == types.end()) return std::nullopt;
  return DLDevice{type->second, settings.device_index()};
}

// The loader's own words for this are "no such file".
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

class TvmSession final : public ProfiledSession {
 public:
  TvmSession(const RequestedSettings& settings, const std::vector<TensorSpec>& inputs,
             DLDevice device)
      : device_(device), names_(settings.outputs) {
    constexpr int pooled = 2;
    require_own_architecture(settings.model_path);
    // It reads these when it first needs its pool. Left alone, it pins its threads to cores.
    setenv("TVM_NUM_THREADS", std::to_string(settings.threads).c_str(), 1);
    setenv("TVM_BIND_THREADS", "0", 1);
    const auto library =
        global("ffi.Module.load_from_file.so")(settings.model_path, "so").cast<ffi::Module>();
    const auto load = library->GetFunction("vm_load_executable");
    if (!load) throw Failure("the module has no Relax executable");
    machine_ = (*load)().cast<ffi::Module>();
    if (device.device_type == kDLCPU) {
      function("vm_initialization")(static_cast<int>(kDLCPU), 0, pooled);
      effective_.threads = global("runtime.NumThreads")().cast<int>();
    } else {
      function("vm_initialization")(static_cast<int>(device.device_type), device.device_id, pooled,
                                    static_cast<int>(kDLCPU), 0, pooled);
    }
    std::vector<ffi::AnyView> arguments{entry_};
    inputs_.reserve(inputs.size());
    for (const TensorSpec& input : inputs) {
      inputs_.push_back(global("runtime.TVMTensorAllocWithScope")(
                            ffi::Shape(input.shape), dlpack_type(input.dtype), device, nullptr)
                            .cast<ffi::Tensor>());
      arguments.emplace_back(inputs_.back());
      effective_.inputs.push_back(spec_of(input.name, inputs_.back()));
    }
    // Tensors that are on the device already are kept, not copied.
    ffi::Any nothing;
    function("set_input")
        .CallPacked(arguments.data(), static_cast<int>(arguments.size()), &nothing);
    invoke_ = function("invoke_stateful");
    // A kernel that was compiled for another device refuses these tensors.
    effective_.device = settings.device;
  }

  EffectiveSettings settings() const override { return effective_; }
  // A module is compiled for one target.
  std::optional<std::vector<std::string>> cpu_nodes() override {
    return std::vector<std::string>{};
  }

  void copy_in(const std::vector<Tensor>& inputs) override {
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const std::string_view bytes = inputs[i].bytes.view();
      if (!bytes.empty())
        from_bytes_(inputs_[i], static_cast<void*>(const_cast<char*>(bytes.data())), bytes.size());
    }
    wait();
  }

  void run() override try {
    // So that the pool can use the same buffers again.
    results_.clear();
    if (instrument_) instrument_->begin_call();
    invoke_(entry_);
    wait();
  } catch (const ffi::Error& error) {
    throw Failure("inference failed: {}", explain(error));
  }

  void copy_out() override {
    if (results_.empty()) locate_outputs({});
    for (std::size_t i = 0; i < results_.size(); ++i) {
      std::string& bytes = copies_[i].bytes;
      if (!bytes.empty())
        to_bytes_(results_[i].cast<ffi::Tensor>(), static_cast<void*>(bytes.data()), bytes.size());
    }
    wait();
  }

  std::vector<Tensor> outputs() override {
    copy_out();
    return tensors_of(copies_);
  }

  void start_profile() override {
    function("set_instrument")(instrument_.emplace([this] { wait(); }).callback());
  }
  KernelProfile take_profile() override { return instrument_.value().finish(); }

 private:
  ffi::Function function(const char* name) const { return (*machine_)->GetFunction(name).value(); }

  void wait() {
    if (device_.device_type != kDLCPU) synchronise_(device_, 0);
  }

  static TensorSpec spec_of(const std::string& name, const ffi::Tensor& tensor) {
    const auto shape = tensor.shape();
    return {name,
            dtype_named(std::string(ffi::DLDataTypeToString(tensor.dtype()))),
            {shape.begin(), shape.end()}};
  }

  // The result is a tensor, or tuples of them. `path` leads into those.
  void locate_outputs(const std::vector<int>& path) {
    const auto ask = [&](const char* name) {
      std::vector<ffi::AnyView> arguments{entry_};
      arguments.insert(arguments.end(), path.begin(), path.end());
      ffi::Any answer;
      function(name).CallPacked(arguments.data(), static_cast<int>(arguments.size()), &answer);
      return answer;
    };
    const int arity = ask("get_output_arity").cast<int>();
    for (int i = 0; i < arity; ++i) {
      std::vector<int> deeper = path;
      deeper.push_back(i);
      locate_outputs(deeper);
    }
    if (arity >= 0) return;
    const std::size_t position = results_.size();
    const std::string name =
        position < names_.size() ? names_[position] : fmt::format("output{}", position);
    const auto tensor = results_.emplace_back(ask("get_output")).as<ffi::Tensor>();
    copies_.resize(std::max(copies_.size(), results_.size()));
    copies_[position].sized_for(tensor ? spec_of(name, *tensor) : TensorSpec{name});
  }

  DLDevice device_;
  std::vector<std::string> names_;
  ffi::String entry_ = "main";
  std::optional<ffi::Module> machine_;
  ffi::Function invoke_;
  ffi::Function synchronise_ = global("runtime.Device_StreamSync");
  ffi::Function from_bytes_ = global("runtime.TVMTensorCopyFromBytes");
  ffi::Function to_bytes_ = global("runtime.TVMTensorCopyToBytes");
  std::vector<ffi::Tensor> inputs_;
  std::vector<ffi::Any> results_;
  std::vector<HostOutput> copies_;
  EffectiveSettings effective_;
  std::optional<Instrument> instrument_;
};

class TvmBackend final : public ProfilingBackend {
 public:
  explicit TvmBackend(const std::string& library)
      : library_(library), version_(wheel_version(library, "apache_tvm").value_or("unknown")) {}

  RuntimeBuild describe() const override {
    TVMFFIVersion ffi{};
    TVMFFIGetVersion(&ffi);
    return {version_, library_, fmt::format("tvm-ffi {}.{}.{}", ffi.major, ffi.minor, ffi.patch)};
  }

  std::vector<std::string> devices() override {
    std::vector<std::string> found{"cpu"};
    for (const std::string_view kind : {"cuda", "opencl"}) {
      for (int i = 0; exists({.device = fmt::format("{}:{}", kind, i)}); ++i)
        found.push_back(fmt::format("{}:{}", kind, i));
    }
    return found;
  }

  Placement identify(const RequestedSettings& settings) override {
    constexpr int name = 5;
    constexpr int driver = 12;
    const DLDevice device = require_device(settings);
    const auto text = [&](int kind) { return attribute(device, kind).try_cast<std::string>(); };
    Placement placement{.device_name = text(name)};
    if (const auto version = text(driver)) placement.versions["driver"] = *version;
    // It takes an OpenCL CPU where there is no GPU, and does not tell a device's type.
    const std::string known_as = lower_case(placement.device_name.value_or(""));
    placement.software = known_as.starts_with("pthread") || contains(known_as, "cpu") ||
                         contains(known_as, "llvmpipe");
    require_hardware(placement, settings);
    return placement;
  }

  std::unique_ptr<Session> load(const RequestedSettings& settings,
                                const std::vector<TensorSpec>& inputs) override {
    return open(settings, inputs);
  }

  std::unique_ptr<ProfiledSession> load_profiled(const RequestedSettings& settings,
                                                 const std::vector<TensorSpec>& inputs,
                                                 bool /*with_graph*/) override {
    return open(settings, inputs);
  }

 private:
  std::unique_ptr<ProfiledSession> open(const RequestedSettings& settings,
                                        const std::vector<TensorSpec>& inputs) try {
    const DLDevice device = require_device(settings);
    if (settings.precision != settings.model_precision) throw_no_precision("tvm", settings);
    if (!settings.options.empty()) {
      throw Failure("option {} does not apply to a module that is compiled already",
                    settings.options.begin()->first);
    }
    return std::make_unique<TvmSession>(settings, inputs, device);
  } catch (const ffi::Error& error) {
    throw Failure("TVM {} cannot load the module: {}", version_, explain(error));
  }

  static ffi::Any attribute(DLDevice device, int kind) {
    return global("runtime.GetDeviceAttr")(static_cast<int>(device.device_type), device.device_id,
                                           kind);
  }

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
  std::string version_;
};

}  // namespace
}  // namespace infermeter::tvm_runtime

void infermeter::infermeter_open_backend_v2(const std::string& library,
                                            std::unique_ptr<Backend>& backend) {
  backend = std::make_unique<tvm_runtime::TvmBackend>(library);
}
