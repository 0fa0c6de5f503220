#include "sensors/nvml.hpp"

#include <array>

#include "base/error.hpp"
#include "base/system/shared_library.hpp"
#include "sensors/power/file_sensor.hpp"
#include "sensors/power/sensor_kinds.hpp"

namespace infermeter {
namespace {

// These constants come from nvml.h.
constexpr int no_permission = 4;
constexpr int graphics_clock = 0;
constexpr int die_temperature = 0;
constexpr unsigned long long user_clocks = 0x2;
// The power cap, 0x4, is left out, since it holds a healthy GPU under any heavy load.
constexpr std::array<std::pair<unsigned long long, const char*>, 3> throttle_reasons{
    {{0x8, "hardware slowdown"}, {0x60, "heat"}, {0x80, "power brake"}}};

const SharedLibrary* nvml_library() {
  static const std::optional<SharedLibrary> library = []() -> std::optional<SharedLibrary> {
    try {
      return SharedLibrary("libnvidia-ml.so.1");
    } catch (const Failure&) {
      return std::nullopt;
    }
  }();
  return library ? &*library : nullptr;
}

// The arguments must have exactly the types that nvml.h declares.
template <typename... Arguments>
int status_of(const char* function, Arguments... arguments) {
  return nvml_library()->function<int(Arguments...)>(function)(arguments...);
}

template <typename... Arguments>
void nvml(const char* function, Arguments... arguments) {
  const int status = status_of(function, arguments...);
  if (status == 0) return;
  throw Failure("NVML's {} failed: {}{}", function,
                nvml_library()->function<const char*(int)>("nvmlErrorString")(status),
                status == no_permission ? "; run as root" : "");
}

template <typename Value, typename... Arguments>
Value ask(const char* function, Arguments... arguments) {
  Value value{};
  nvml(function, arguments..., &value);
  return value;
}

template <typename Value, typename... Arguments>
std::optional<Value> ask_if_supported(const char* function, Arguments... arguments) {
  Value value{};
  return status_of(function, arguments..., &value) == 0 ? std::optional(value) : std::nullopt;
}

// CUDA orders GPUs by speed, and hides those that CUDA_VISIBLE_DEVICES leaves out.
std::string bus_of_cuda_device(int ordinal) {
  const SharedLibrary cuda("libcuda.so.1");
  int device = 0;
  std::array<char, 32> bus{};
  if (cuda.function<int(unsigned)>("cuInit")(0) != 0 ||
      cuda.function<int(int*, int)>("cuDeviceGet")(&device, ordinal) != 0 ||
      cuda.function<int(char*, int, int)>("cuDeviceGetPCIBusId")(bus.data(), bus.size(), device) !=
          0) {
    throw Failure("CUDA has no device {}", ordinal);
  }
  return bus.data();
}

// Drivers before 535 have only the function's deprecated name.
unsigned long long throttle_mask(void* gpu) {
  const auto mask_from = [&](const char* function) {
    return ask_if_supported<unsigned long long>(function, gpu).value_or(0);
  };
  try {
    return mask_from("nvmlDeviceGetCurrentClocksEventReasons");
  } catch (const Failure&) {
    return mask_from("nvmlDeviceGetCurrentClocksThrottleReasons");
  }
}

class NvmlSensor final : public PowerSensor {
 public:
  explicit NvmlSensor(NvidiaGpu gpu) : gpu_(gpu) {
    description = {gpu.label(),
                   fmt::format("the {} with its memory, and not the CPU", gpu.model()),
                   Reach::gpu,
                   gpu.counts_energy(),
                   {{"gpu", Rail::counted, {0}}}};
    description.channels = {fmt::format(
        "NVML's {} of GPU {}", description.counts_energy ? "energy" : "power", gpu.index())};
  }

  std::vector<double> read() override {
    if (!description.counts_energy) return {gpu_.watts()};
    const double joules = gpu_.joules();
    if (joules < last_joules_) throw Failure("{} went back", description.channels[0]);
    return {last_joules_ = joules};
  }

 private:
  NvidiaGpu gpu_;
  double last_joules_ = 0;
};

}  // namespace

bool is_nvidia_device(const std::string& device) {
  return device.starts_with("cuda") || device.starts_with("tensorrt");
}

std::vector<NvidiaGpu> NvidiaGpu::all() {
  std::vector<NvidiaGpu> gpus;
  if (nvml_library() == nullptr) return gpus;
  nvml("nvmlInit_v2");
  const auto count = ask<unsigned>("nvmlDeviceGetCount_v2");
  for (unsigned index = 0; index < count; ++index) {
    // A container may be denied some of the GPUs.
    if (const auto handle = ask_if_supported<void*>("nvmlDeviceGetHandleByIndex_v2", index))
      gpus.push_back({index, *handle});
  }
  return gpus;
}

std::optional<NvidiaGpu> NvidiaGpu::behind(const std::string& device) {
  if (!is_nvidia_device(device)) return std::nullopt;
  const std::vector<NvidiaGpu> gpus = all();
  if (gpus.empty()) return std::nullopt;
  const std::size_t colon = device.find(':');
  const int ordinal = colon == std::string::npos ? 0 : std::stoi(device.substr(colon + 1));
  if (gpus.size() == 1 && ordinal == 0) return gpus[0];
  void* handle =
      ask<void*>("nvmlDeviceGetHandleByPciBusId_v2", bus_of_cuda_device(ordinal).c_str());
  return NvidiaGpu(ask<unsigned>("nvmlDeviceGetIndex", handle), handle);
}

std::string NvidiaGpu::model() const {
  std::array<char, 96> name{};
  nvml("nvmlDeviceGetName", handle_, name.data(), static_cast<unsigned>(name.size()));
  return name.data();
}

bool NvidiaGpu::counts_energy() const {
  return ask_if_supported<unsigned long long>("nvmlDeviceGetTotalEnergyConsumption", handle_)
      .has_value();
}

double NvidiaGpu::joules() const {
  return static_cast<double>(
             ask<unsigned long long>("nvmlDeviceGetTotalEnergyConsumption", handle_)) /
         1e3;
}

double NvidiaGpu::watts() const { return ask<unsigned>("nvmlDeviceGetPowerUsage", handle_) / 1e3; }

void NvidiaGpu::add_to(MachineState& state) const {
  if (const auto mhz =
          ask_if_supported<unsigned>("nvmlDeviceGetClockInfo", handle_, graphics_clock))
    state.clocks_mhz[label()] = *mhz;
  if (const auto celsius =
          ask_if_supported<unsigned>("nvmlDeviceGetTemperature", handle_, die_temperature))
    state.temperatures_c[label()] = *celsius;
  const unsigned long long mask = throttle_mask(handle_);
  for (const auto& [bits, reason] : throttle_reasons) {
    if ((mask & bits) != 0) state.throttled_by.push_back(fmt::format("{} {}", label(), reason));
  }
}

double NvidiaGpu::clock_mhz() const {
  return ask<unsigned>("nvmlDeviceGetClockInfo", handle_, graphics_clock);
}

bool NvidiaGpu::has_user_clocks() const { return (throttle_mask(handle_) & user_clocks) != 0; }

void NvidiaGpu::lock_clock_at_maximum() const {
  const auto mhz = ask<unsigned>("nvmlDeviceGetMaxClockInfo", handle_, graphics_clock);
  nvml("nvmlDeviceSetGpuLockedClocks", handle_, mhz, mhz);
}

void NvidiaGpu::unlock_clock() const { nvml("nvmlDeviceResetGpuLockedClocks", handle_); }

PowerSensors find_nvml() {
  PowerSensors sensors;
  try {
    for (const NvidiaGpu& gpu : NvidiaGpu::all())
      sensors.push_back(std::make_unique<NvmlSensor>(gpu));
  } catch (const Failure& failure) {
    sensors.push_back(
        broken_sensor("nvml", "NVIDIA GPUs", Reach::gpu,
                      fmt::format("{}; check that nvidia-smi works", failure.what())));
  }
  return sensors;
}

}  // namespace infermeter
