#include <algorithm>
#include <condition_variable>
#include <cstdio>
#include <memory>
#include <mutex>
#include <string_view>
#include <thread>

#include "base/error.hpp"
#include "base/json.hpp"
#include "base/system/child_process.hpp"
#include "runtimes/module_loader.hpp"
#include "sensors/clock_pin.hpp"
#include "worker/meter.hpp"
#include "worker/protocol.hpp"
#include "worker/runtime_worker.hpp"

namespace infermeter {
namespace {

// A read fails now and then on a shared bus, or while a file is being rewritten.
constexpr Duration longest_outage = std::chrono::milliseconds(500);

// This meter reads a sensor of this machine on a thread of its own.
class Sampler final : public Meter {
 public:
  std::vector<SensorDescription> find_sensors(const std::string& sysfs) override {
    std::vector<SensorDescription> found;
    for (const auto& sensor : find_power_sensors(sysfs)) found.push_back(sensor->description);
    return found;
  }

  SensorDescription open_sensor(const SensorRequest& request) override {
    if (sensor_) throw Failure("a sensor is open already");
    sensor_ = choose_power_sensor(request);
    thread_ = std::jthread([this](const std::stop_token& stop) { keep_reading(stop); });
    return sensor_->description;
  }

  Readings sample(std::optional<Duration> interval) override {
    const std::scoped_lock lock(mutex_);
    if (failure_) throw Failure("{}", *failure_);
    if (std::exchange(interval_, interval) != interval) interval_changed_.notify_one();
    const Duration cpu_time = system_clock().cpu_time();
    untold_.cpu_time = cpu_time - std::exchange(cpu_time_told_, cpu_time);
    return std::exchange(untold_, {.read_until = untold_.read_until});
  }

 private:
  void keep_reading(const std::stop_token& stop) {
    Clock& clock = system_clock();
    Duration failing_since = Duration::max();
    std::unique_lock lock(mutex_);
    while (interval_changed_.wait(lock, stop, [&] { return interval_.has_value(); }) &&
           !stop.stop_requested()) {
      const Duration interval = *interval_;
      lock.unlock();
      const Duration start = clock.now();
      try {
        std::vector<double> channels = sensor_->read();
        const Duration middle = (start + clock.now()) / 2;
        lock.lock();
        note(middle, std::move(channels));
        failing_since = Duration::max();
      } catch (const Failure& failure) {
        lock.lock();
        failing_since = std::min(failing_since, start);
        if (start - failing_since > longest_outage && !failure_) failure_ = failure.what();
      }
      interval_changed_.wait_for(lock, stop, interval, [&] { return interval_ != interval; });
    }
  }

  void note(Duration time, std::vector<double> channels) {
    const Duration gap = time - std::exchange(untold_.read_until, time);
    ++untold_.reads;
    if (channels == latest_) return;
    latest_ = channels;
    untold_.changes.push_back({time, gap, std::move(channels)});
  }

  std::unique_ptr<PowerSensor> sensor_;
  std::mutex mutex_;
  std::condition_variable_any interval_changed_;
  std::optional<Duration> interval_;
  Readings untold_;
  std::vector<double> latest_;
  std::optional<std::string> failure_;
  Duration cpu_time_told_{};
  std::jthread thread_;
};

// Pins the clocks on request, and restores them when this process is told to end or its parent
// dies. A signal handler could not restore them safely.
void keep_clocks(Channel& parent) {
  const std::string request = parent.receive();
  defer_ending();
  std::optional<ClockPin> pin;
  parent.send(answer_with(request, [&](const std::string& /*call*/, const Json& argument) {
    return Json(pin.emplace(argument.at("sysfs"), argument.at("devices")).mhz());
  }));
  await_ending();
}

template <typename Service>
[[noreturn]] void serve(Channel& parent, Service& service) try {
  while (true) {
    // The request is freed before the next one is awaited.
    const std::string reply = answer(service, parent.receive());
    parent.send(reply);
  }
} catch (const ChannelClosed&) {
  end_process_group();  // A runtime's destructors are one more place to hang.
}

}  // namespace
}  // namespace infermeter

int main(int argc, char** argv) {
  using namespace infermeter;
  std::optional<Channel> channel = connect_to_parent();
  if (!channel) {
    std::fputs("infermeter-worker is started by infermeter, not by hand\n", stderr);
    return 2;
  }
  const std::string_view role = argc > 1 ? argv[1] : "";
  if (role == "clocks") {
    try {
      keep_clocks(*channel);
    } catch (const ChannelClosed&) {
      return 1;
    }
    return 0;
  }
  if (role == "meter") {
    end_process_group_with_parent();  // An external meter's command is in this group.
    Sampler sampler;
    serve(*channel, sampler);
  }
  const auto open = [](const RuntimeChoice& runtime) {
    return runtime.server ? open_rpc_backend(runtime.name, runtime.path, *runtime.server)
                          : open_backend(runtime.name, runtime.path);
  };
  WorkerSlots slots{[&] {
    return std::make_unique<RuntimeWorker>(open, system_clock(), make_probes(system_clock()));
  }};
  serve(*channel, slots);
}
