#include "measure/power/meter_process.hpp"

#include "base/json.hpp"
#include "base/system/cores.hpp"
#include "measure/worker_client.hpp"
#include "measure/worker_connection.hpp"

namespace infermeter {
namespace {

// This is longer than an external meter may take for its first line.
constexpr Duration meter_timeout = std::chrono::seconds(30);

class MeterProcess final : public Meter {
 public:
  explicit MeterProcess(const std::vector<int>& cores) {
    if (!cores.empty()) confine_to_cores(worker_.process().id(), cores);
  }

  std::vector<SensorDescription> find_sensors(const std::string& sysfs) override {
    return call("find_sensors", sysfs);
  }
  SensorDescription open_sensor(const SensorRequest& request) override {
    return call("open_sensor", request);
  }
  Readings sample(std::optional<Duration> interval) override { return call("sample", interval); }

 private:
  Json call(std::string_view name, Json argument) try {
    return worker_.call(name, std::move(argument), "reading the power sensor", meter_timeout);
  } catch (const WorkerCrashed&) {
    throw;
  } catch (const Failure& failure) {
    // An external meter may have printed its own complaint.
    const std::string printed = worker_.process().last_log_line();
    if (printed.empty()) throw;
    throw Failure("{} (it said: {})", failure.what(), printed);
  }

  WorkerConnection worker_{"meter"};
};

}  // namespace

std::unique_ptr<Meter> start_meter_process(const std::vector<int>& cores) {
  return std::make_unique<MeterProcess>(cores);
}

}  // namespace infermeter
