#include "base/error.hpp"
#include "remote/rules.hpp"

namespace infermeter::remote {
namespace {

class OwnersMeter final : public Meter {
 public:
  OwnersMeter(std::unique_ptr<Meter> meter, std::string command,
              std::function<void(const std::string&)> tell_owner)
      : meter_(std::move(meter)),
        command_(std::move(command)),
        tell_owner_(std::move(tell_owner)) {}

  std::vector<SensorDescription> find_sensors(const std::string& sysfs) override {
    return meter_->find_sensors(sysfs);
  }

  SensorDescription open_sensor(const SensorRequest& request) override try {
    SensorRequest with_command = request;
    with_command.meter = command_;
    return meter_->open_sensor(with_command);
  } catch (const Failure& failure) {
    fail(failure);
  }

  Readings sample(std::optional<Duration> interval) override try {
    return meter_->sample(interval);
  } catch (const Failure& failure) {
    fail(failure);
  }

 private:
  [[noreturn]] void fail(const Failure& failure) const {
    tell_owner_(failure.what());
    throw Failure("{}", owners_meter_failure);
  }

  std::unique_ptr<Meter> meter_;
  std::string command_;
  std::function<void(const std::string&)> tell_owner_;
};

}  // namespace

std::unique_ptr<Meter> as_owners_meter(std::unique_ptr<Meter> meter, std::string command,
                                       std::function<void(const std::string&)> tell_owner) {
  return std::make_unique<OwnersMeter>(std::move(meter), std::move(command), std::move(tell_owner));
}

}  // namespace infermeter::remote
