#include "report/budget.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "report/columns.hpp"
#include "report/settings.hpp"
#include "stats/descriptive.hpp"

namespace infermeter {
namespace {
enum class Unit { ms, mb, per_second, mj };
}

struct Budget::Figure {
  std::string_view name;
  std::string_view column;
  std::string_view field;  // Its key in a record's `missing`.
  Unit unit = Unit::ms;
};

namespace {

constexpr auto figures = std::to_array<Budget::Figure>({
    {"median", "median_ms", "latency_ms"},
    {"mean", "mean_ms", "latency_ms"},
    {"min", "min_ms", "latency_ms"},
    {"max", "max_ms", "latency_ms"},
    {"p90", "p90_ms", "latency_ms.p90"},
    {"p99", "p99_ms", "latency_ms.p99"},
    {"corrected", "corrected_ms", "corrected_ms"},
    {"throughput", "throughput_per_s", "latency_ms", Unit::per_second},
    {"load", "load_ms", "load_ms"},
    {"first_run", "first_run_ms", "first_run_ms"},
    {"memory", "peak_memory_mb", "memory_mb", Unit::mb},
    {"loaded", "loaded_memory_mb", "memory_mb", Unit::mb},
    {"energy", "energy_mj", "energy", Unit::mj},
});

const Budget::Figure* figure_named(std::string name) {
  std::ranges::replace(name, '-', '_');
  if (name == "latency" || name == "p50") name = "median";
  if (name == "peak" || name == "peak_memory") name = "memory";
  std::vector<std::string> names;
  for (const Budget::Figure& figure : figures) {
    if (figure.name == name) return &figure;
    names.emplace_back(figure.name);
  }
  throw BadInput("there is no figure '{}'{}; the figures are {}", name, suggestion(name, names),
                 join(names));
}

double parse_limit(const std::string& text, Unit unit) {
  if (unit == Unit::per_second) {
    const auto rate = parse_number(trimmed(text.substr(0, text.rfind("/s"))));
    if (rate && *rate > 0 && std::isfinite(*rate)) return *rate;
    throw BadInput("'{}' is not a rate like 30/s", text);
  }
  if (unit == Unit::mj) {
    const double joules = parse_joules(text).value_or(0);
    if (joules > 0 && std::isfinite(joules)) return joules * 1e3;
    throw BadInput("'{}' is not an energy like 20mJ", text);
  }
  if (parse_number(text)) {
    throw BadInput("'{0}' needs a unit, as in {0}{1}", text, unit == Unit::ms ? "ms" : "MB");
  }
  return unit == Unit::ms ? to_ms(parse_duration(text)) : parse_bytes(text) / 1e6;
}

std::string format_in(Unit unit, double value) {
  if (unit == Unit::per_second) return format_count(value) + "/s";
  if (unit == Unit::mj) return format_mj(value);
  return unit == Unit::ms ? format_ms(value) : format_bytes(value * 1e6);
}

// Those figures that have an interval are judged by it.
std::pair<double, double> range_of(const Budget::Figure& figure, double value,
                                   const Record& record) {
  const Latency& latency = record.latency_ms.value();
  if (figure.name == "median") return {latency.ci_low, latency.ci_high};
  if (figure.name == "energy") {
    return {record.energy->ci_low.value_or(0), record.energy->ci_high.value_or(HUGE_VAL)};
  }
  if (figure.name != "throughput") return {value, value};
  return {value * latency.median / latency.ci_high, value * latency.median / latency.ci_low};
}

}  // namespace

Budget::Budget(const std::string& text) : text_(trimmed(text)) {
  const std::size_t sign = text_.find_first_of("<>");
  if (sign == std::string::npos) {
    throw BadInput("'{}' is not like 'p99>33ms'; a shell needs the quotes", text_);
  }
  figure_ = figure_named(lower_case(trimmed(text_.substr(0, sign))));
  fails_above_ = text_[sign] == '>';
  fails_at_limit_ = text_.substr(sign + 1).starts_with('=');
  limit_ = parse_limit(trimmed(text_.substr(sign + (fails_at_limit_ ? 2 : 1))), figure_->unit);
}

std::int64_t Budget::samples_needed() const {
  if (figure_->name != "p90" && figure_->name != "p99") return 0;
  return static_cast<std::int64_t>(stats::samples_needed_for(figure_->name == "p90" ? 0.9 : 0.99));
}

bool Budget::needs_fresh_workers() const {
  return figure_->unit == Unit::mb || figure_->name == "load" || figure_->name == "first_run";
}

bool Budget::needs_energy() const { return figure_->unit == Unit::mj; }

bool Budget::exceeds(double value) const {
  return value == limit_ ? fails_at_limit_ : (value > limit_) == fails_above_;
}

stats::Gate Budget::judge(const std::vector<Record>& records, std::string& complaints) const {
  using stats::Gate;
  if (records.empty()) {
    complaints += fmt::format("gate undecided: {}: there is no record to judge\n", text_);
    return Gate::undecided;
  }
  const VaryingSettings settings(records);
  Gate worst = Gate::passed;
  for (std::size_t i = 0; i < records.size(); ++i) {
    const auto complain = [&](Gate gate, const std::string& finding) {
      worst = std::max(worst, gate);
      complaints +=
          fmt::format("gate {}: {}: {}: {}\n", gate == Gate::failed ? "failed" : "undecided", text_,
                      settings.label(i), finding);
    };
    const Cell cell = column_named(figure_->column).value(records[i]);
    const double* value = std::get_if<double>(&cell);
    if (value == nullptr) {
      const auto reason = records[i].missing.find(std::string(figure_->field));
      complain(Gate::undecided, reason == records[i].missing.end()
                                    ? "the record has no such figure"
                                    : "the figure is missing, as " + reason->second);
      continue;
    }
    const auto [low, high] = range_of(*figure_, *value, records[i]);
    if (exceeds(low) && exceeds(high)) {
      complain(Gate::failed, "it is " + format_in(figure_->unit, *value));
    } else if (exceeds(low) || exceeds(high)) {
      complain(Gate::undecided,
               fmt::format("its interval, {} to {}, holds the limit. Raise {}",
                           format_in(figure_->unit, low), format_in(figure_->unit, high),
                           records[i].sweep ? "--repetitions" : "--budget"));
    }
  }
  return worst;
}

}  // namespace infermeter
