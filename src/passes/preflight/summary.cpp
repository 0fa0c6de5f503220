#include "base/text.hpp"
#include "passes/preflight/observation.hpp"

namespace infermeter::preflight_pass {
namespace {

void diagnose_placement(Record& record) {
  if (record.placement->software) {
    warn(record, "software_device",
         "Device {} is {}, which computes on the CPU. Use these figures to test a set-up, not to "
         "judge a GPU.",
         record.device, record.placement->device_name.value_or("a software driver"));
  }
  if (!record.placement->cpu_nodes) {
    warn(
        record, "unknown_placement",
        "This runtime does not tell which layers it leaves to the CPU. Compare with --device cpu.");
    return;
  }
  std::vector<std::string> nodes = *record.placement->cpu_nodes;
  if (nodes.empty()) return;
  constexpr std::size_t most_named = 8;
  const std::size_t count = nodes.size();
  if (count > most_named) {
    nodes.resize(most_named);
    nodes.push_back(fmt::format("and {} more in the record's placement", count - most_named));
  }
  warn(record, "partial_placement",
       "Not everything runs on {}. Left on the CPU: {}. Replace these to avoid the round trips.",
       record.device, join(nodes));
}

}  // namespace

// A point is checked again only after it has failed, and the latest check then holds.
void summarise(const Json& observations, Record& record) {
  const Observation seen = observations.back();
  record.placement = seen.placement;
  record.output_check = seen.output_check;
  record.similarity = seen.similarity;
  if (seen.float_operators) record.model.float_operators = seen.float_operators;
  if (seen.output_check && seen.output_check->passed == false) {
    record.status = Status::invalid;
    record.missing["latency_ms"] = "an output is wrong";
  }
  if (record.error) return;

  record.compile_ms = seen.compile_ms;
  if (seen.compile_ms)
    record.missing.erase("compile_ms");
  else
    record.missing.try_emplace("compile_ms",
                               "there was nothing to compile before loading, or the cache had it");
  if (seen.is_twin && !seen.similarity)
    record.missing["similarity"] =
        "the baseline failed, or its outputs are all zero or have other sizes";
  if (const auto& check = record.output_check; check && !check->passed.has_value()) {
    warn(
        record, "unchecked_outputs",
        "The outputs were not checked, as {}. Give real data with --input, or check them yourself.",
        check->reason.value());
  }
  if (record.placement) diagnose_placement(record);
}

}  // namespace infermeter::preflight_pass
