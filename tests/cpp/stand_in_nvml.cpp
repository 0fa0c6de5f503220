// Stands in for libnvidia-ml.so.1, with one GPU whose state is the files in ./gpu. What has no file
// is not supported.

#include <cstdio>
#include <filesystem>
#include <fstream>
#include <string>

// NOLINTBEGIN(readability-identifier-naming): the names are NVML's.
struct nvmlDevice_st {};

namespace {

constexpr int success = 0;
constexpr int invalid_argument = 2;
constexpr int not_supported = 3;
constexpr int no_permission = 4;
nvmlDevice_st only_gpu;

template <typename Value>
int tell(nvmlDevice_st* gpu, const std::string& file, Value* value) {
  if (gpu != &only_gpu) return invalid_argument;
  return std::ifstream("gpu/" + file) >> *value ? success : not_supported;
}

int set_clock(unsigned mhz) {
  if (std::filesystem::exists("gpu/forbidden")) return no_permission;
  std::ofstream("gpu/clock_mhz") << mhz;
  return success;
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

int nvmlInit_v2() { return success; }

const char* nvmlErrorString(int status) {
  return status == no_permission ? "Insufficient Permissions" : "Not Supported";
}

int nvmlDeviceGetCount_v2(unsigned* count) {
  *count = 1;
  return success;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_st** gpu) {
  *gpu = &only_gpu;
  return index == 0 ? success : invalid_argument;
}

int nvmlDeviceGetName(nvmlDevice_st* /*gpu*/, char* name, unsigned size) {
  std::snprintf(name, size, "Stand-in GPU");
  return success;
}

int nvmlDeviceGetTotalEnergyConsumption(nvmlDevice_st* gpu, unsigned long long* mj) {
  return tell(gpu, "energy_mj", mj);
}

int nvmlDeviceGetPowerUsage(nvmlDevice_st* gpu, unsigned* mw) { return tell(gpu, "power_mw", mw); }

int nvmlDeviceGetTemperature(nvmlDevice_st* gpu, int /*sensor*/, unsigned* celsius) {
  return tell(gpu, "celsius", celsius);
}

int nvmlDeviceGetCurrentClocksEventReasons(nvmlDevice_st* gpu, unsigned long long* reasons) {
  return tell(gpu, "throttle_reasons", reasons);
}

int nvmlDeviceGetClockInfo(nvmlDevice_st* gpu, int /*clock*/, unsigned* mhz) {
  return tell(gpu, "clock_mhz", mhz);
}

int nvmlDeviceGetMaxClockInfo(nvmlDevice_st* /*gpu*/, int /*clock*/, unsigned* mhz) {
  *mhz = 1980;
  return success;
}

int nvmlDeviceSetGpuLockedClocks(nvmlDevice_st* /*gpu*/, unsigned lowest_mhz,
                                 unsigned /*highest_mhz*/) {
  return set_clock(lowest_mhz);
}

int nvmlDeviceResetGpuLockedClocks(nvmlDevice_st* /*gpu*/) { return set_clock(345); }

}  // extern "C"
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming)
