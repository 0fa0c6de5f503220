#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "measure/spare_workers.hpp"
#include "measure/timed_model.hpp"
#include "passes/latency/reference_network.hpp"
#include "passes/spec.hpp"

// The pass that times calls in a tight loop. A point fails if this pass does. It has two ways of
// sampling, and one summary for both.
namespace infermeter::latency_pass {

constexpr const char* name = "latency";

struct LaunchCosts {
  double load_ms = 0;
  double first_run_ms = 0;
  double warm_up_ms = 0;
  bool settled = false;
  Memory memory_mb;

  INFERMETER_JSON_FIELDS(LaunchCosts, load_ms, first_run_ms, warm_up_ms, settled, memory_mb)
};

LaunchCosts costs_of(const Launch& launch);

// What a visit saw besides its rounds.
struct Observation {
  std::vector<LaunchCosts> launches;
  bool fresh_worker = true;
  std::int64_t calls = 0;
  double cpu_ms = 0;         // This is the sum over the calls.
  double waiting_share = 0;  // The model waited for a core for this share of the time.
  TensorReport tensors;
  bool run_moves_inputs = false;
  bool run_moves_outputs = false;
  bool is_interleaved = false;
  std::optional<std::size_t> baseline;
  std::vector<double> ratios;  // Each round has one, unless the baseline failed.

  INFERMETER_JSON_FIELDS(Observation, launches, fresh_worker, calls, cpu_ms, waiting_share, tensors,
                         run_moves_inputs, run_moves_outputs, is_interleaved, baseline, ratios)
};

// Samples as `run` and `compare` do: in many launches, with the subjects taking turns.
void time_launches(const PassContext& context, SpareWorkers& spares, Measurements all);

// Samples as a sweep does: in one short launch. The reference may be null.
void time_visit(const PassContext& context, ReferenceNetwork* reference, Measurement& one);

// Samples as a screening does: small models of one thread take brief turns with the reference.
void time_group(const PassContext& context, ReferenceNetwork& reference,
                std::span<Measurement* const> group);

// Adds the timings to the measurement. `seen` has what only the way of sampling knows.
void observe(Measurement& one, Timings timings, Observation seen);

void summarise(const Json& observations, Record& record);

// Sets the figures that follow from the record's rounds alone. Returns the units of evidence, which
// are the medians of its launches, or of blocks if the launches are too few.
std::vector<double> add_latency(Record& record, int launches, double tail = stats::usual_tail);

// Gives memory and the times of starting their intervals, if there are two launches or more.
void add_launch_figures(Record& record, const std::vector<LaunchCosts>& launches,
                        double tail = stats::usual_tail);

void estimate(Estimates& all, const Record& record, const Record* baseline);

// Adds the reasons to doubt a record's figures, each with a remedy.
void diagnose(Record& record, const std::vector<Observation>& visits,
              const std::vector<double>& levels);

}  // namespace infermeter::latency_pass
