#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "passes/profile/profile.hpp"
#include "passes/summary.hpp"

// The real method and the real worker, on a backend whose calls only advance a scripted clock.
namespace infermeter::scripted {

struct Call {
  int launch = 0;          // Of this model, from 0.
  std::int64_t index = 0;  // Within the launch, from 0.
  double now_s = 0;
  bool after_switch = false;  // The previous call was another worker's.
  double idle_ms = 0;         // Since the previous call ended.
  double celsius = 0;
};

// What it adds to a call for each kernel: within the kernel's own event, and outside it.
struct Profiler {
  double within_us = 0;
  double outside_us = 0;
};

// A language model's prompt is its script's call, and these are the steps after it.
struct Steps {
  int tokens = 0;  // This counts the first too.
  std::function<double(std::int64_t depth)> ms;
  double watts = 10;
};

struct Script {
  std::function<double(const Call&)> call_ms;  // May throw Failure.
  double load_ms = 50;
  double watts = 10;                  // Of the whole machine, during a call.
  std::vector<double> kernel_shares;  // Of each call.
  Profiler profiler;
  std::function<double(const Call&)> preempted_ms;  // A call waits this long for its core.
  Steps steps;
};

struct Sensor {
  double period_s = 0.1;
  bool counts_energy = true;
  std::optional<double> averaging_s;  // Of a gauge. Absent: its period.
  double stuck_from_s = 1e9;
  double stuck_for_s = 1e9;
  double delay_s = 0;
};

struct Machine {
  std::optional<Sensor> sensor;
  double idle_watts = 2;
  double reading_state_ms = 0;
  double throttles_at_c = 1e9;  // It then shows half the clock. The script decides the latency.
  // The probes read 10 µs times this, and take no time. Here too the script decides the latency.
  std::function<double(double now_s)> slowdown = [](double /*any*/) { return 1; };
};

struct Outcome {
  std::vector<Record> records;
  double elapsed_s = 0;
  int most_awake = 0;  // So many workers were not suspended during one call.
  std::vector<Evidence> evidence;
};

// One script is a `run`, and several are a `compare`.
Outcome measure_scripts(const std::vector<Script>& scripts, const Method& method = {},
                        const Machine& machine = {});

// The record of a model that serves requests at a --rate.
Record serve_script(const Script& model, const std::string& rate, const Method& method);

Outcome visit_scripts(const std::vector<Script>& scripts, const VisitPlan& plan,
                      const Method& method = {}, const Machine& machine = {});

// The record of a sweep's point after so many visits.
Record sweep_script(const Script& model, int visits, const Method& method, const Machine& machine);

// The record of a sweep's point that has had these visits.
Record pooled(const std::vector<Evidence>& visits);

profile_pass::Observation profile_script(const Script& model, const Script& calibration);

struct Noise {
  double between_launches = 0;  // Standard deviations of logarithms.
  double between_calls = 0.03;
  double drift = 0;  // The relative change over three seconds.
};

// A model whose median, without drift, is `median_ms`.
Script noisy_script(double median_ms, const Noise& noise, std::uint64_t seed);

struct Rates {
  double covered = 0;
  double warned_of_noise = 0;  // "drift", "noisy", "contended" or "not_steady".
  double warned_of_drift = 0;
  double converged = 0;
  double mean_half_width = 0;
};

// Default runs of a 2 ms model, with the seeds 0 to `trials` - 1.
Rates simulate_runs(const Noise& noise, int trials);

}  // namespace infermeter::scripted
