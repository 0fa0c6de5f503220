#include <cmath>

#include "passes/sustain/sustain.hpp"
#include "passes/wording.hpp"

namespace infermeter::sustain_pass {

void describe(std::vector<Row>& lines, const Record& record) {
  if (!record.sections.contains(name)) return;
  const Sustain sustain = record.sections.at(name);
  const auto with_power = [](double ms, const std::optional<double>& watts) {
    return format_ms(ms) + (watts ? " at " + format_watts(*watts) : "");
  };
  lines.push_back(
      {"sustained", fmt::format("{} after {}; burst {}",
                                with_power(sustain.sustained_ms, sustain.sustained_watts),
                                format_time_span(from_seconds(std::round(sustain.duration_s))),
                                with_power(sustain.burst_ms, sustain.burst_watts))});
  std::string onset = "no lasting slowdown";
  if (sustain.onset_s) {
    onset = fmt::format("{} slower, from {} on", format_percent(sustain.ratio - 1),
                        format_ms(*sustain.onset_s * 1e3));
  }
  if (sustain.onset_temperature_c) onset += ", at " + format_celsius(*sustain.onset_temperature_c);
  if (sustain.missed) onset += fmt::format("; {} frames missed", *sustain.missed);
  lines.push_back({"", onset});
  if (const auto why = record.missing.find("sustain.sustained_watts"); why != record.missing.end())
    lines.push_back({"", "the power is unknown, as " + why->second});
}

PassTable tabulate(const std::vector<Record>& records, bool /*compared*/) {
  PassTable table{"Sustained", {"burst", "sustained", "ratio", "power", "slowdown"}};
  for (const Record& record : records) {
    Row& cells = table.rows.emplace_back();
    if (!record.sections.contains(name)) continue;
    const Sustain sustain = record.sections.at(name);
    cells = {format_ms(sustain.burst_ms), format_ms(sustain.sustained_ms),
             format_ratio(sustain.ratio), or_dash(sustain.sustained_watts, format_watts),
             sustain.onset_s ? "from " + format_ms(*sustain.onset_s * 1e3) : "none"};
  }
  return table;
}

}  // namespace infermeter::sustain_pass
