#include "passes/energy/energy.hpp"
#include "passes/wording.hpp"

namespace infermeter::energy_pass {

void describe(std::vector<Row>& lines, const Record& record) {
  constexpr std::size_t rails_per_line = 3;
  if (!record.sections.contains(name)) return;
  const Energy energy = record.sections.at(name);
  lines.push_back({"energy", fmt::format("{} per call   (95% interval {}; {} window{})",
                                         or_dash(energy.mj_per_inference, format_mj),
                                         span_of(energy.ci_low, energy.ci_high, format_mj),
                                         energy.windows, energy.windows == 1 ? "" : "s")});
  lines.push_back(
      {"above idle",
       fmt::format("{} ({}); {} under load, {} idle", format_mj(energy.above_idle_mj),
                   span_of(energy.above_idle_ci_low, energy.above_idle_ci_high, format_mj),
                   format_watts(energy.mean_watts), format_watts(energy.idle_watts))});
  Row rails;
  for (const RailEnergy& rail : energy.rails) {
    rails.push_back(fmt::format("{} {}{}", rail.name, or_dash(rail.mj_per_inference, format_mj),
                                rail.role == "counted" ? "" : " (" + rail.role + ")"));
  }
  for (std::size_t i = 0; rails.size() > 1 && i < rails.size(); ++i) {
    if (i % rails_per_line == 0) {
      lines.push_back({i == 0 ? "rails" : "", rails[i]});
    } else {
      lines.back().back() += ", " + rails[i];
    }
  }
  lines.push_back({"sensor", fmt::format("{}: {}", energy.source, energy.covers)});
  lines.push_back({"", fmt::format("it updates every {}, and reading it took {} of a core",
                                   format_ms(energy.update_period_ms),
                                   format_percent(energy.sampler.cpu_fraction))});
}

PassTable tabulate(const std::vector<Record>& records, bool compared) {
  PassTable table{"Energy of one call",
                  {"energy", "95% interval", "above idle", "power", "sensor"}};
  if (compared) table.titles.insert(table.titles.end(), {"ratio", "95% interval", "verdict"});
  for (const Record& record : records) {
    Row& cells = table.rows.emplace_back();
    if (!record.sections.contains(name)) continue;
    const Energy energy = record.sections.at(name);
    cells = {or_dash(energy.mj_per_inference, format_mj),
             span_of(energy.ci_low, energy.ci_high, format_mj), format_mj(energy.above_idle_mj),
             format_watts(energy.mean_watts), energy.source};
    if (compared)
      add_verdict(cells, energy.versus_baseline, &record == records.data() ? "baseline" : "-");
  }
  return table;
}

// Like a histogram, the trace is only for a page that is small enough to have its records' samples.
Json chart(const Record& record) {
  if (record.rounds.empty() || record.rounds[0].samples.empty()) return nullptr;
  const std::optional<Energy> energy = record.section<Energy>(name);
  if (!energy || energy->trace.watts.empty()) return nullptr;
  Json trace = energy->trace;
  trace["covers"] = energy->covers;
  return trace;
}

}  // namespace infermeter::energy_pass
