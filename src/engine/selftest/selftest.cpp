#include "engine/selftest/selftest.hpp"

#include <algorithm>

#include "base/machine/target.hpp"
#include "base/system/temporary.hpp"
#include "engine/engine.hpp"
#include "engine/options.hpp"
#include "engine/selftest/sample_models.hpp"
#include "engine/selftest/verdicts.hpp"
#include "record/quantities.hpp"
#include "sensors/nvml.hpp"

namespace infermeter::selftest {
namespace {

using namespace std::chrono_literals;

constexpr int short_chain = 8;
constexpr int long_chain = 24;
// No sensor's check starts later than this, so that the whole stays within a minute.
constexpr Duration last_sensor_start = 35s;

// A runtime may list a device as "webgpu (software)".
std::string device_in(const std::string& listed) { return split(listed, ' ')[0]; }

// A runtime on a device, as --runtime and --device name them.
struct RuntimeOnDevice {
  std::string runtime;
  std::string device;

  const RuntimeDeclaration& declaration() const { return runtime_named(split(runtime, '=')[0]); }
  std::string name() const { return fmt::format("{} {}", declaration().name, device); }
};

using Flags = std::vector<std::pair<std::string, std::string>>;

class Selftest {
 public:
  Selftest(const Request& asked, const std::function<void(const Check&)>& on_check)
      : asked_(asked), on_check_(on_check) {
    for (const auto& [axis, by_key] : asked.axes.values) {
      const auto is_list = [](const auto& values) { return values.second.size() > 1; };
      if (!has({"runtime", "device"}, axis) && std::ranges::any_of(by_key, is_list))
        throw BadInput("selftest takes one value of --{}, not a list", axis);
    }
    const Row targets = asked.axes.of("on");
    if (!targets.empty()) target_ = targets[0];
    if (is_over_rpc(target_))
      throw BadInput("selftest needs infermeter on the device: use ssh:// or fleet://");
    if (target_ == "local") require_sysfs(asked.sysfs);
  }

  Findings run() {
    const std::unique_ptr<Executor> executor = open_executor(target_, asked_.access);
    found_.platform = executor->platform(asked_.sysfs, asked_.method.affinity);
    found_.runtimes = executor->runtimes();
    for (const RuntimeOnDevice& each : combinations()) add(check_outputs(each));
    if (working_.empty()) add({"runtimes", Check::failed, "none of them measured a model"});
    const auto on_cpu = std::ranges::find_if(working_, [](const RuntimeOnDevice& each) {
      return each.device == "cpu" && each.declaration().compiles.empty();
    });
    if (on_cpu != working_.end()) load_ = *on_cpu;
    add(check_clock());
    add(check_scaling());
    found_.sensors = executor->sensors(asked_.sysfs, asked_.method.meter);
    for (const SensorStatus& sensor : found_.sensors) {
      if (is_wanted(sensor)) add(check_sensor(sensor));
    }
    if (asked_.method.sensor && std::ranges::none_of(found_.sensors, [&](const SensorStatus& each) {
          return is_wanted(each);
        }))
      add({"sensor " + *asked_.method.sensor, Check::failed, "this machine has no such sensor"});
    add(check_throttling());
    return std::move(found_);
  }

 private:
  void add(Check check) { on_check_(found_.checks.emplace_back(std::move(check))); }

  // Without --runtime, each runtime's preferred install is taken, and without --device all of its
  // devices.
  std::vector<RuntimeOnDevice> combinations() {
    Row runtimes = asked_.axes.of("runtime");
    for (const RuntimeStatus& each : found_.runtimes) {
      if (!asked_.axes.of("runtime").empty() || has(runtimes, each.name)) continue;
      if (each.library || each.available)
        runtimes.push_back(each.name);
      else
        add({each.name, Check::skipped, each.reason.value_or("")});
    }
    std::vector<RuntimeOnDevice> all;
    for (const std::string& runtime : runtimes) {
      for (const std::string& listed : devices_of(runtime)) {
        const RuntimeOnDevice each{runtime, device_in(listed)};
        if (listed != each.device && !asked_.method.allow_software_device)
          add({each.name(), Check::skipped, "its driver computes on the CPU"});
        else
          all.push_back(each);
      }
    }
    return all;
  }

  // A device that is asked for is tried on the runtimes that are asked for, or that list it.
  Row devices_of(const std::string& runtime) const {
    Row asked = asked_.axes.of("device");
    if (!asked.empty() && !asked_.axes.of("runtime").empty()) return asked;
    const auto status = std::ranges::find(found_.runtimes, runtime, &RuntimeStatus::name);
    Row listed =
        status == found_.runtimes.end() || !status->available ? Row{"cpu"} : status->devices;
    std::erase_if(listed, [&](const std::string& each) {
      const std::string device = device_in(each);
      return !asked.empty() && !has(asked, device) && !has(asked, split(device, ':')[0]);
    });
    return listed;
  }

  // Makes one measurement, with these flags in place of the user's.
  std::vector<Record> measure(const RuntimeOnDevice& on, Row models, const Flags& flags,
                              const std::function<void(Request&)>& adjust = {}) {
    Request request = asked_;
    request.models = std::move(models);
    request.db = folder_.path() / "results.db";
    request.method.passes.clear();
    request.method.sensor = request.method.meter = std::nullopt;
    Flags all{{"--runtime", on.runtime}, {"--device", on.device}};
    all.insert(all.end(), flags.begin(), flags.end());
    for (const char* axis : {"runtime", "device"}) {
      request.axes.values.erase(axis);
      request.axes.typed.erase(axis);
    }
    if (adjust) adjust(request);
    const std::vector<Option> options = options_of(request);
    for (const auto& [flag, value] : all)
      std::ranges::find(options, flag, &Option::flag)->set(value);
    request.settle();
    const Results results = Engine(request, resources_).measure();
    if (results.stopped_by) throw Failure("{}", *results.stopped_by);
    return results.records;
  }

  std::string chain(const RuntimeOnDevice& on, int layers) const {
    return write_chain(folder_.path(), on.declaration(), layers);
  }

  Check check_outputs(const RuntimeOnDevice& on) {
    const RuntimeDeclaration& runtime = on.declaration();
    const bool has_options = !asked_.axes.by_key("option").empty();
    if (!has_sample_models(runtime) || has(runtime.exclusive_devices, split(on.device, ':')[0]))
      return {on.name(), Check::skipped,
              "it needs a model that is made for it: `run` one of yours"};
    if (!runtime.compiles.empty() && target_ != "local" && !has_options)
      return {on.name(), Check::skipped,
              fmt::format("check it alone, with --runtime {} and an --option for the board's CPU",
                          runtime.name)};
    Flags flags{{"--budget", "1ms"}};
    if (on.device == "cpu" && !runtime.plain_kernels.empty() && !has_options &&
        asked_.axes.of("precision").empty())
      flags.emplace_back("--option", runtime.plain_kernels);
    // An NPU may have no other precision.
    if (on.device.starts_with("npu") && asked_.axes.of("precision").empty())
      flags.emplace_back("--precision", "fp16");
    Check check = judge_outputs(
        on.name(), measure(on, {write_varied_model(folder_.path(), runtime)}, flags).at(0));
    if (check.status != Check::failed) working_.push_back(on);
    return check;
  }

  static Check without_load(std::string name) {
    return {std::move(name), Check::skipped, "it needs a runtime that works on the CPU"};
  }

  // The clock is watched whether or not the model runs.
  Check check_clock() {
    const RuntimeOnDevice on =
        load_.value_or(RuntimeOnDevice{default_runtime_for("onnx")->name, "cpu"});
    const auto ask = [](Request& request) { request.method.passes[clock_section] = true; };
    return judge_clock(measure(on, {chain(on, 1)}, {{"--budget", "1ms"}}, ask).at(0));
  }

  Check check_scaling() {
    if (!load_) return without_load("scaling");
    const auto by_turns = [](Request& request) { request.sampling = Sampling::interleaved; };
    const Row chains{chain(*load_, short_chain), chain(*load_, long_chain)};
    return judge_scaling(measure(*load_, chains, {{"--budget", "700ms"}}, by_turns).back(),
                         static_cast<double>(long_chain) / short_chain);
  }

  bool is_wanted(const SensorStatus& sensor) const {
    return !asked_.method.sensor || lower_case(*asked_.method.sensor) == lower_case(sensor.name);
  }

  Check check_sensor(const SensorStatus& sensor) {
    const std::string name = sensor.name == "none" ? "sensors" : "sensor " + sensor.name;
    if (sensor.reason) {
      const bool is_unchecked = sensor.name == "none" || contains(*sensor.reason, "root");
      return {name, is_unchecked ? Check::skipped : Check::failed, *sensor.reason};
    }
    const bool is_asked_for = asked_.method.sensor.has_value();
    const bool is_slow = sensor.update_period_ms.value_or(1e9) > 500;
    if (!is_asked_for && (is_slow || system_clock().now() - start_ > last_sensor_start)) {
      return {
          name, Check::skipped,
          fmt::format("it reads, and `selftest --sensor {}` takes the time to try it under load",
                      sensor.name)};
    }
    std::optional<RuntimeOnDevice> on = load_;
    if (sensor.name.starts_with("nvml")) {
      const auto on_gpu = std::ranges::find_if(
          working_, [](const RuntimeOnDevice& each) { return is_nvidia_device(each.device); });
      if (on_gpu == working_.end() ||
          split(on_gpu->device, ':').back() != split(sensor.name, ':').back())
        return {name, Check::skipped, "it reads, but no runtime was checked on its GPU"};
      on = *on_gpu;
    }
    if (!on) return without_load(name);
    Flags flags = with_all_threads({{"--budget", "1s"}});
    if (sensor.name == "meter")
      flags.emplace_back("--meter", asked_.method.meter.value());
    else
      flags.emplace_back("--sensor", sensor.name);
    return judge_sensor(sensor, measure(*on, {chain(*on, long_chain)}, flags).at(0));
  }

  Check check_throttling() {
    if (!load_) return without_load("throttling");
    const Flags flags = with_all_threads({{"--budget", "1ms"}, {"--sustain", "5s"}});
    return judge_throttling(measure(*load_, {chain(*load_, long_chain)}, flags).at(0));
  }

  Flags with_all_threads(Flags flags) const {
    if (asked_.axes.of("threads").empty()) flags.emplace_back("--threads", "all");
    return flags;
  }

  const Request& asked_;
  const std::function<void(const Check&)>& on_check_;
  std::string target_ = "local";
  Duration start_ = system_clock().now();
  TemporaryFolder folder_;
  Resources resources_;
  Findings found_;
  std::vector<RuntimeOnDevice> working_;
  std::optional<RuntimeOnDevice> load_;  // This loads the CPU for the checks of the machine.
};

}  // namespace

Findings examine(const Request& request, const std::function<void(const Check&)>& on_check) {
  return Selftest(request, on_check).run();
}

}  // namespace infermeter::selftest
