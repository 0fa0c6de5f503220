#include "worker/meter.hpp"

#include "base/error.hpp"
#include "base/json.hpp"
#include "worker/protocol.hpp"

namespace infermeter {

INFERMETER_DEFINE_JSON(Reading, time, gap, channels)
INFERMETER_DEFINE_JSON(Readings, changes, read_until, reads, cpu_time)

std::string answer(Meter& meter, const std::string& message) {
  return answer_with(message, [&](const std::string& call, const Json& argument) -> Json {
    if (call == "find_sensors") return meter.find_sensors(argument);
    if (call == "open_sensor") return meter.open_sensor(argument);
    if (call == "sample") return meter.sample(argument.get<std::optional<Duration>>());
    throw Failure("the meter has no call '{}'", call);
  });
}

}  // namespace infermeter
