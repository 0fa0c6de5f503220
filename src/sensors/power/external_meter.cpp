#include <fcntl.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "sensors/power/sensor_kinds.hpp"

namespace infermeter {
namespace {

constexpr std::size_t longest_meter_line = 4096;

// The command is in the worker's process group, and ends with that.
class ExternalMeter final : public PowerSensor {
 public:
  explicit ExternalMeter(const std::string& command) : output_(popen(command.c_str(), "re")) {
    if (output_ == nullptr) throw Failure("cannot start --meter: {}", system_error_text());
    fcntl(fileno(output_), F_SETFL, O_NONBLOCK);
    description = {.name = "meter",
                   .covers = "whatever is plugged into the external meter",
                   .reach = Reach::machine,
                   .rails = {{"meter", Rail::counted, {0}}},
                   .channels = {"the output of --meter"},
                   .stuck_after = std::chrono::seconds(10)};
    heard_at_ = system_clock().now();
    for (take_lines(); !value_; take_lines()) {
      pollfd waiting{fileno(output_), POLLIN, 0};
      poll(&waiting, 1, 100);
    }
  }

  std::vector<double> read() override {
    if (ending_) throw Failure("{}", *ending_);
    try {
      take_lines();
    } catch (const Failure& failure) {
      ending_ = failure.what();
      throw;
    }
    return {value_.value()};
  }

 private:
  void take_lines() {
    std::array<char, 1U << 16U> chunk{};
    const ssize_t size = ::read(fileno(output_), chunk.data(), chunk.size());
    if (size == 0) {
      throw Failure("--meter ended with status {}; it must print readings until it is stopped",
                    WEXITSTATUS(pclose(output_)));
    }
    if (size > 0) unfinished_.append(chunk.data(), size);
    const std::size_t finished = unfinished_.find_last_of("\r\n") + 1;
    std::string lines(without_byte_order_mark(unfinished_.substr(0, finished)));
    unfinished_.erase(0, finished);
    std::ranges::replace(lines, '\r', '\n');
    // A fast meter gives several lines between two looks at it.
    double sum = 0;
    int count = 0;
    for (const std::string& line : split(lines, '\n')) {
      if (line.empty() || line.starts_with('#')) continue;
      value_ = value_of(line);
      sum += *value_;
      ++count;
    }
    if (count > 0 && !description.counts_energy) value_ = sum / count;
    if (count > 0) heard_at_ = system_clock().now();
    if (system_clock().now() - heard_at_ > description.stuck_after ||
        unfinished_.size() > longest_meter_line) {
      throw Failure("--meter printed no line within {}; it must end and flush each reading",
                    format_duration(description.stuck_after));
    }
  }

  double value_of(const std::string& line) {
    const std::optional<double> watts = parse_watts(line);
    const std::optional<double> value = watts ? watts : parse_joules(line);
    if (!value || !std::isfinite(*value) || *value < 0) {
      throw Failure("--meter printed '{}', which is not a reading like 4.2, 4200 mW or 12.5 J",
                    one_line(line.substr(0, 80)));
    }
    if (!value_) description.counts_energy = !watts;
    if (description.counts_energy == watts.has_value())
      throw Failure("--meter printed both power and energy");
    if (description.counts_energy && value < value_)
      throw Failure("--meter's count went back from {} J to {} J", *value_, *value);
    return *value;
  }

  std::FILE* output_;
  std::string unfinished_;
  std::optional<double> value_;
  Duration heard_at_{};
  std::optional<std::string> ending_;
};

}  // namespace

std::unique_ptr<PowerSensor> start_external_meter(const std::string& command) {
  return std::make_unique<ExternalMeter>(command);
}

}  // namespace infermeter
