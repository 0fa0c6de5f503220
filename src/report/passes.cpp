#include "report/passes.hpp"

#include <cmath>
#include <functional>

#include <fmt/core.h>

#include "analysis/settings.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace infermeter {
namespace {

using Format = std::string (*)(double);

constexpr std::size_t rails_per_line = 3;

std::string or_dash(const std::optional<double>& value, Format format) {
  return value ? format(*value) : "-";
}

std::string span_of(const std::optional<double>& low, const std::optional<double>& high,
                    Format format) {
  return low && high ? fmt::format("{} to {}", format(*low), format(*high)) : "unknown";
}

std::string format_ratio(double ratio) { return fmt::format("{:.3f}", ratio); }
std::string format_seconds(double seconds) { return format_ms(seconds * 1e3); }
std::string format_celsius(double celsius) { return fmt::format("{:.0f} °C", celsius); }

void describe_energy(std::vector<Row>& rows, const Energy& energy) {
  rows.push_back({"energy", fmt::format("{} per call   (95% interval {}; {} window{})",
                                        or_dash(energy.mj_per_inference, format_mj),
                                        span_of(energy.ci_low, energy.ci_high, format_mj),
                                        energy.windows, energy.windows == 1 ? "" : "s")});
  rows.push_back(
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
      rows.push_back({i == 0 ? "rails" : "", rails[i]});
    } else {
      rows.back().back() += ", " + rails[i];
    }
  }
  rows.push_back({"sensor", fmt::format("{}: {}", energy.source, energy.covers)});
  rows.push_back({"", fmt::format("it updates every {}, and reading it took {} of a core",
                                  format_ms(energy.update_period_ms),
                                  format_percent(energy.sampler.cpu_fraction))});
}

void describe_pace(std::vector<Row>& rows, const Pacing& pace) {
  const PacedLatency& latency = pace.latency_ms;
  rows.push_back({"paced", fmt::format("{} every {}   (95% interval {}; max {})",
                                       format_ms(latency.median), format_ms(pace.period_ms),
                                       span_of(latency.ci_low, latency.ci_high, format_ms),
                                       format_ms(latency.max))});
  std::string versus;
  if (const auto& tight = pace.versus_tight) {
    versus = fmt::format("{} times a tight loop ({}); ", format_ratio(tight->ratio),
                         span_of(tight->ci_low, tight->ci_high, format_ratio));
  }
  rows.push_back({"", fmt::format("{}{} of {} frames missed", versus, pace.missed, pace.frames)});
  if (!pace.energy) return;
  rows.push_back({"", fmt::format("{} per frame{} ({}), {} above idle; {}",
                                  or_dash(pace.energy->mj_per_inference, format_mj),
                                  pace.dropped > 0 ? " that ran" : "",
                                  span_of(pace.energy->ci_low, pace.energy->ci_high, format_mj),
                                  format_mj(pace.energy->above_idle_mj),
                                  format_watts(pace.energy->mean_watts))});
}

void describe_sustain(std::vector<Row>& rows, const Sustain& sustain) {
  const auto with_power = [](double ms, const std::optional<double>& watts) {
    return format_ms(ms) + (watts ? " at " + format_watts(*watts) : "");
  };
  rows.push_back(
      {"sustained", fmt::format("{} after {}; burst {}",
                                with_power(sustain.sustained_ms, sustain.sustained_watts),
                                format_time_span(from_seconds(std::round(sustain.duration_s))),
                                with_power(sustain.burst_ms, sustain.burst_watts))});
  std::string onset = "no lasting slowdown";
  if (sustain.onset_s) {
    onset = fmt::format("{} slower, from {} on", format_percent(sustain.ratio - 1),
                        format_seconds(*sustain.onset_s));
  }
  if (sustain.onset_temperature_c) onset += ", at " + format_celsius(*sustain.onset_temperature_c);
  if (sustain.missed) onset += fmt::format("; {} frames missed", *sustain.missed);
  rows.push_back({"", onset});
}

void describe_conditions(std::vector<Row>& rows, const Record& record) {
  const auto& [before, after, pinned] = record.conditions.value();
  const auto change = [](double from, double to, Format format) {
    return format(from) == format(to) ? format(to) : span_of(from, to, format);
  };
  Row parts;
  if (record.platform.power_mode) parts.push_back("power mode " + *record.platform.power_mode);
  if (!pinned.empty()) parts.emplace_back("clocks pinned");
  for (const auto& [name, mhz] : before.clocks_mhz) {
    if (after.clocks_mhz.contains(name))
      parts.push_back(name + " " + change(mhz, after.clocks_mhz.at(name), format_mhz));
  }
  if (before.hottest_c() && after.hottest_c())
    parts.push_back(change(*before.hottest_c(), *after.hottest_c(), format_celsius));
  if (!parts.empty()) rows.push_back({"machine", join(parts)});
}

// `cells` gives none for a record that lacks the pass.
std::string pass_table(const std::vector<Record>& records, Markup markup,
                       const std::string& caption, const Row& titles,
                       const std::function<Row(const Record&)>& cells) {
  const VaryingSettings settings(records);
  std::vector<Row> rows{settings.titles};
  rows[0].insert(rows[0].end(), titles.begin(), titles.end());
  for (std::size_t i = 0; i < records.size(); ++i) {
    const Row figures = cells(records[i]);
    if (figures.empty()) continue;
    Row& row = rows.emplace_back(settings.rows[i]);
    row.insert(row.end(), figures.begin(), figures.end());
  }
  if (rows.size() == 1) return "";
  const std::string alignment =
      std::string(settings.titles.size(), 'l') + std::string(titles.size() - 1, 'r');
  return "\n" + format_captioned(caption, rows, alignment, markup);
}

std::string energy_table(const std::vector<Record>& records, Markup markup, bool compared) {
  Row titles{"energy", "95% interval", "above idle", "power", "sensor"};
  if (compared) titles.insert(titles.end(), {"ratio", "95% interval", "verdict"});
  return pass_table(records, markup, "Energy of one call", titles, [&](const Record& record) {
    if (!record.energy) return Row{};
    const Energy& energy = *record.energy;
    Row cells{or_dash(energy.mj_per_inference, format_mj),
              span_of(energy.ci_low, energy.ci_high, format_mj), format_mj(energy.above_idle_mj),
              format_watts(energy.mean_watts), energy.source};
    if (!compared) return cells;
    if (const auto& versus = energy.versus_baseline) {
      cells.insert(cells.end(),
                   {format_ratio(versus->ratio),
                    span_of(versus->ci_low, versus->ci_high, format_ratio), versus->verdict});
    } else {
      cells.insert(cells.end(), {"-", "-", &record == records.data() ? "baseline" : "-"});
    }
    return cells;
  });
}

Row pace_cells(const Record& record) {
  if (!record.pace) return {};
  const Pacing& pace = *record.pace;
  Row cells{format_ms(pace.period_ms),
            format_ms(pace.latency_ms.median),
            span_of(pace.latency_ms.ci_low, pace.latency_ms.ci_high, format_ms),
            pace.versus_tight ? format_ratio(pace.versus_tight->ratio) : "-",
            pace.energy ? or_dash(pace.energy->mj_per_inference, format_mj) : "-",
            fmt::format("{} of {}", pace.missed, pace.frames)};
  if (const auto& versus = pace.versus_baseline) {
    cells.insert(cells.end(),
                 {format_ratio(versus->ratio),
                  span_of(versus->ci_low, versus->ci_high, format_ratio), versus->verdict});
  }
  return cells;
}

Row sustain_cells(const Record& record) {
  if (!record.sustain) return {};
  const Sustain& sustain = *record.sustain;
  return {format_ms(sustain.burst_ms), format_ms(sustain.sustained_ms), format_ratio(sustain.ratio),
          or_dash(sustain.sustained_watts, format_watts),
          sustain.onset_s ? "from " + format_seconds(*sustain.onset_s) : "none"};
}

}  // namespace

std::vector<Row> describe_passes(const Record& record) {
  std::vector<Row> rows;
  if (record.energy) describe_energy(rows, *record.energy);
  if (record.pace) describe_pace(rows, *record.pace);
  if (record.sustain) describe_sustain(rows, *record.sustain);
  if (const auto why = record.missing.find("sustain.sustained_watts"); why != record.missing.end())
    rows.push_back({"", "the power is unknown, as " + why->second});
  if (record.conditions) describe_conditions(rows, record);
  return rows;
}

std::string format_passes(const std::vector<Record>& records, Markup markup, bool compared) {
  Row pace_titles{"every", "median", "95% interval", "to tight loop", "per frame", "missed"};
  if (compared) pace_titles.insert(pace_titles.end(), {"ratio", "95% interval", "verdict"});
  return energy_table(records, markup, compared) +
         pass_table(records, markup, "At a pace", pace_titles,
                    [&](const Record& record) {
                      Row cells = pace_cells(record);
                      if (!cells.empty()) cells.resize(pace_titles.size(), "-");
                      return cells;
                    }) +
         pass_table(records, markup, "Sustained",
                    {"burst", "sustained", "ratio", "power", "slowdown"}, sustain_cells);
}

}  // namespace infermeter
