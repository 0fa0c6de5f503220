#include "sensors/clock_pin.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <thread>

#include "base/error.hpp"
#include "base/text.hpp"
#include "sensors/platform_probe.hpp"
#include "sensors/state_probe.hpp"

namespace infermeter {
namespace {

// A domain is a cpufreq policy or a devfreq device, which differ only in their files' names.
struct ClockDomain {
  std::string name;
  sysfs::Path lowest;
  sysfs::Path highest;
  sysfs::Path governor;
  bool has_performance_governor = false;
  std::optional<std::int64_t> top;
  double per_mhz = 1;
  std::vector<sysfs::Path> lost_with_governor;
};

bool offers_performance(const sysfs::Path& governor, const sysfs::Path& choices) {
  return exists(governor) && (!exists(choices) || contains(sysfs::read(choices), "performance"));
}

ClockDomain cpu_domain(const sysfs::Path& root, const sysfs::Path& policy) {
  const sysfs::Path governor = policy / "scaling_governor";
  const std::string in_use = sysfs::read(governor);
  std::vector<sysfs::Path> settings =
      sysfs::find(policy, {in_use + "/*", "energy_performance_preference"});
  for (sysfs::Path& file : sysfs::find(root / "devices/system/cpu/cpufreq", {in_use + "/*"}))
    settings.push_back(std::move(file));
  if (in_use == "userspace") settings.push_back(policy / "scaling_setspeed");
  return {policy.parent_path().filename(),
          policy / "scaling_min_freq",
          policy / "scaling_max_freq",
          governor,
          offers_performance(governor, policy / "scaling_available_governors"),
          sysfs::number_in(policy / "cpuinfo_max_freq"),
          1e3,
          settings};
}

ClockDomain gpu_domain(const sysfs::Path& device) {
  return {device.filename(),
          device / "min_freq",
          device / "max_freq",
          device / "governor",
          offers_performance(device / "governor", device / "available_governors"),
          sysfs::highest_gpu_hertz(device),
          1e6,
          sysfs::find(device, {sysfs::text_in(device / "governor") + "/*"})};
}

std::vector<ClockDomain> clock_domains(const sysfs::Path& root) {
  std::vector<ClockDomain> domains;
  for (const sysfs::Path& policy : sysfs::find(root, {"devices/system/cpu/cpu[0-9]*/cpufreq"})) {
    // The policy of cores that are all offline cannot be read.
    if (!sysfs::text_in(policy / "scaling_governor").empty())
      domains.push_back(cpu_domain(root, policy));
  }
  for (const sysfs::Path& device : sysfs::gpu_clock_folders(root))
    domains.push_back(gpu_domain(device));
  // A Jetson's power mode is these limits, and its supply may not bear more.
  if (jetson_power_mode(root)) {
    for (ClockDomain& domain : domains) domain.top.reset();
  }
  return domains;
}

bool is_writable(const sysfs::Path& file) {
  return faccessat(AT_FDCWD, file.c_str(), W_OK, AT_EACCESS) == 0;
}

// The governor is restored first, since its settings appear with it.
void note_earlier(const ClockDomain& domain, EarlierClocks& earlier) {
  std::vector<sysfs::Path> files{domain.lowest, domain.highest};
  if (domain.has_performance_governor) files.insert(files.begin(), domain.governor);
  for (const sysfs::Path& file : files) {
    if (!is_writable(file)) {
      throw Failure(
          "cannot write {}: {}; run as root, with /sys writable, or leave out --pin-clocks",
          file.string(), system_error_text());
    }
    earlier.files.emplace_back(absolute(file), sysfs::read(file));
  }
  for (const sysfs::Path& file : domain.lost_with_governor) {
    const std::string value = sysfs::text_in(file);
    if (is_writable(file) && !value.empty()) earlier.files.emplace_back(absolute(file), value);
  }
}

// The kernel applies a limit a moment later.
bool comes_to_hold(const sysfs::Path& file, const std::string& value) {
  for (int attempt = 0; attempt < 20 && sysfs::read(file) != value; ++attempt)
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  return sysfs::read(file) == value;
}

void set_and_read_back(const sysfs::Path& file, const std::string& value) {
  if (sysfs::read(file) != value) sysfs::write(file, value);
  if (!comes_to_hold(file, value))
    throw Failure("{} reads {} after {} was written to it", file.string(), sysfs::read(file),
                  value);
}

double pin_domain(const ClockDomain& domain) {
  if (domain.has_performance_governor) set_and_read_back(domain.governor, "performance");
  if (domain.top > sysfs::read_number(domain.highest)) {
    // The kernel grants less where the top is a boost clock.
    sysfs::write(domain.highest, std::to_string(*domain.top));
    comes_to_hold(domain.highest, std::to_string(*domain.top));
  }
  const std::int64_t highest = sysfs::read_number(domain.highest);
  set_and_read_back(domain.lowest, std::to_string(highest));
  return static_cast<double>(highest) / domain.per_mhz;
}

}  // namespace

ClockPin::ClockPin(const std::string& sysfs, const std::vector<std::string>& devices) try
    : journal_(sysfs) {
  try {
    pin(sysfs, devices);
  } catch (const std::exception&) {
    release();
    throw;
  }
} catch (const Failure& failure) {
  throw Failure("cannot pin the clocks: {}", failure.what());
}

void ClockPin::pin(const std::string& sysfs, const std::vector<std::string>& devices) {
  const std::vector<ClockDomain> domains = clock_domains(sysfs);
  std::map<unsigned, NvidiaGpu> gpus;
  // A Jetson's GPU is among the domains, and its NVML sets no clocks.
  if (sysfs::gpu_clock_folders(sysfs).empty()) {
    for (const std::string& device : devices) {
      if (const auto gpu = NvidiaGpu::behind(device)) gpus.emplace(gpu->index(), *gpu);
    }
  }
  if (domains.empty() && gpus.empty()) {
    throw Failure(
        "{} shows no cpufreq and no GPU with devfreq, as in a virtual machine; leave out "
        "--pin-clocks",
        sysfs);
  }
  // Under throttling the kernel shows the cooling's limits, and restoring those would keep them.
  if (const auto brakes = StateProbe(sysfs, {}, {}).read().throttled_by; !brakes.empty())
    throw Failure("the machine is throttled by {}; let it cool", join(brakes));

  EarlierClocks earlier;
  for (const ClockDomain& domain : domains) note_earlier(domain, earlier);
  journal_.note(earlier);
  for (const ClockDomain& domain : domains) mhz_[domain.name] = pin_domain(domain);
  for (const auto& [index, gpu] : gpus) {
    if (gpu.has_user_clocks()) {
      throw Failure(
          "the clock of {} has been set already, and NVML does not tell how to restore "
          "that; reset it with nvidia-smi, or leave out --pin-clocks",
          gpu.label());
    }
    EarlierClocks with_gpu = earlier;
    with_gpu.unlocked_gpus.push_back(index);
    journal_.note(with_gpu);
    try {
      gpu.lock_clock_at_maximum();
    } catch (const Failure&) {
      // Unlocking would be refused too.
      journal_.note(earlier);
      throw;
    }
    earlier = with_gpu;
    mhz_[gpu.label()] = gpu.clock_mhz();
  }
}

void ClockPin::release() noexcept try { journal_.restore(); } catch (const std::exception&) {
  return;  // The journal stays, and `recover_clocks` tells the user.
}

}  // namespace infermeter
