#include "passes/latency/rpc_figures.hpp"

#include "base/machine/target.hpp"
#include "passes/latency/diagnosis.hpp"

namespace infermeter {

void keep_rpc_figures(Record& record, const Observations& seen) {
  for (const LaunchObservation& launch : seen.launches) {
    if (!launch.load.remote) continue;
    (record.remote ? *record.remote : record.remote.emplace()).add(*launch.load.remote);
  }
  if (record.remote && record.transfer_ms) {
    record.remote->input_ms = record.transfer_ms->input;
    record.remote->output_ms = record.transfer_ms->output;
  }
  check_one_device(record);
  drop_near_figures(record);
}

void drop_near_figures(Record& record) {
  if (!is_over_rpc(record.target)) return;
  record.load_ms = record.first_run_ms = record.cpu_ms = std::nullopt;
  record.memory_mb.reset();
  if (auto& transfer = record.transfer_ms)
    transfer = {.input_bytes = transfer->input_bytes, .output_bytes = transfer->output_bytes};
  for (const char* field : {"load_ms", "first_run_ms", "cpu_ms", "memory_mb", "transfer_ms.input",
                            "transfer_ms.output", "conditions"})
    record.missing[field] =
        fmt::format("{} times only calls, after the first", transport_of(record.target).rpc_server);
}

void check_one_device(Record& record) {
  forget_warnings(record, {"several_devices"});
  if (!record.remote || record.remote->devices.size() < 2) return;
  warn(record, "several_devices",
       "The figures come from several devices ({}), so the interval includes their differences. "
       "For one device's, give it a key of its own.",
       join(record.remote->devices));
}

}  // namespace infermeter
