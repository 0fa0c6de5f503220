#include "worker/clock_keeper.hpp"

#include "base/json.hpp"
#include "base/system/child_process.hpp"
#include "sensors/clock_pin.hpp"
#include "worker/protocol.hpp"

namespace infermeter {

void keep_clocks(Channel& parent) {
  const std::string request = parent.receive();
  defer_ending();
  std::optional<ClockPin> pin;
  parent.send(answer_with(request, [&](const std::string& /*call*/, const Json& argument) {
    return Json(pin.emplace(argument.at("sysfs"), argument.at("devices")).mhz());
  }));
  await_ending();
}

}  // namespace infermeter
