#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "scripted/scripted_bench.hpp"
#include "stats/signal.hpp"

namespace infermeter::scripted {

// Time, which passes only when something is done, and the energy and heat that go with it.
struct World final : Clock {
  static constexpr double ambient_c = 40;

  World(const std::vector<Script>& models, Machine hardware)
      : scripts(models), machine(std::move(hardware)) {}

  Duration now() override { return time; }
  void sleep_until(Duration moment) override {
    if (moment > time) pass(moment - time);
  }
  Duration cpu_time() override { return time; }
  Duration time_preempted() override { return preempted; }

  void pass_ms(double ms, std::optional<double> busy_watts = {}) {
    pass(from_seconds(ms / 1e3), busy_watts);
  }

  // It heats by a degree in each second of work, and cools as fast.
  void pass(Duration length, std::optional<double> busy_watts = {}) {
    const double seconds = to_seconds(length);
    time += length;
    joules.push_back({to_seconds(time),
                      joules.back().value + busy_watts.value_or(machine.idle_watts) * seconds});
    celsius = std::max(ambient_c, celsius + (busy_watts ? seconds : -seconds));
  }

  const std::vector<Script>& scripts;
  Machine machine;
  Duration time{};
  Duration preempted{};
  std::vector<stats::Tick> joules{{0, 0}};
  double celsius = ambient_c;
  std::map<int, int> launches;
  const LoadedModel* last_to_run = nullptr;
  Duration last_call_ended{};
  int awake = 0;
  int most_awake = 0;
};

// Reads the world's energy as its machine's sensor would.
std::unique_ptr<Meter> start_scripted_meter(const World& world);

}  // namespace infermeter::scripted
