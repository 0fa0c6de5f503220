#include "analysis/gate.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "analysis/figures.hpp"
#include "base/error.hpp"
#include "base/machine/device_kind.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "stats/stopping.hpp"

namespace infermeter {
namespace {
enum class Unit { ms, mb, per_second, mj, share };
}

struct Gate::Figure {
  std::string_view name;
  Unit unit = Unit::ms;
  std::string_view field;   // Its key in a record's `missing`.
  std::string_view column;  // It is empty for a figure of the calls' times, which has estimates.
};

namespace {

constexpr auto figures = std::to_array<Gate::Figure>({
    {"median", Unit::ms, "latency_ms"},
    {"mean", Unit::ms, "latency_ms"},
    {"min", Unit::ms, "latency_ms"},
    {"max", Unit::ms, "latency_ms"},
    {"p90", Unit::ms, "latency_ms"},
    {"p99", Unit::ms, "latency_ms"},
    {"corrected", Unit::ms, "corrected_ms", "corrected_ms"},
    {"throughput", Unit::per_second, "latency_ms"},
    {"missed", Unit::share, "pace"},
    {"load", Unit::ms, "load_ms", "load_ms"},
    {"first_run", Unit::ms, "first_run_ms", "first_run_ms"},
    {"memory", Unit::mb, "memory_mb", "peak_memory_mb"},
    {"loaded", Unit::mb, "memory_mb", "loaded_memory_mb"},
    {"energy", Unit::mj, "energy", "energy_mj"},
});

const Gate::Figure* figure_named(std::string name) {
  std::ranges::replace(name, '-', '_');
  if (name == "latency" || name == "p50") name = "median";
  if (name == "peak" || name == "peak_memory") name = "memory";
  std::vector<std::string> names;
  for (const Gate::Figure& figure : figures) {
    if (figure.name == name) return &figure;
    names.emplace_back(figure.name);
  }
  throw BadInput("there is no figure '{}'{}; the figures are {}", name, suggestion(name, names),
                 join(names));
}

double parse_limit(const std::string& text, Unit unit) {
  if (unit == Unit::share) {
    if (const double share = parse_fraction(text); share < 1) return share;
    throw BadInput("'{}' is not a share of the frames, like 1%", text);
  }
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
  if (unit == Unit::share) return format_percent(value);
  if (unit == Unit::per_second) return format_count(value) + "/s";
  if (unit == Unit::mj) return format_mj(value);
  return unit == Unit::ms ? format_ms(value) : format_bytes(value * 1e6);
}

}  // namespace

Gate::Gate(const std::string& text) : text_(trimmed(text)) {
  const std::size_t sign = text_.find_first_of("<>");
  if (sign == std::string::npos) {
    throw BadInput("'{}' is not like 'p99>33ms'; a shell needs the quotes", text_);
  }
  figure_ = figure_named(lower_case(trimmed(text_.substr(0, sign))));
  fails_above_ = text_[sign] == '>';
  fails_at_limit_ = text_.substr(sign + 1).starts_with('=');
  limit_ = parse_limit(trimmed(text_.substr(sign + (fails_at_limit_ ? 2 : 1))), figure_->unit);
}

std::optional<Limit> Gate::limit() const {
  if (!figure_->column.empty()) return std::nullopt;
  return Limit{std::string(figure_->name), limit_};
}

bool Gate::needs_fresh_workers() const {
  return figure_->unit == Unit::mb || figure_->name == "load" || figure_->name == "first_run";
}

bool Gate::needs_energy() const { return figure_->unit == Unit::mj; }

bool Gate::exceeds(double value) const {
  return value == limit_ ? fails_at_limit_ : (value > limit_) == fails_above_;
}

std::vector<Estimate> Gate::read(const Record& record) const {
  if (figure_->column.empty()) return estimates_of(record, figure_->name);
  const Cell cell = column_named(figure_->column).value(record);
  const double* value = std::get_if<double>(&cell);
  if (value == nullptr || !record.latency_ms) return {};
  const Latency& latency = *record.latency_ms;
  Estimate estimate{.value = *value, .low = *value, .high = *value, .launches = latency.launches};
  if (figure_->name == "corrected") {
    estimate.low *= latency.ci_low / latency.median;
    estimate.high *= latency.ci_high / latency.median;
    // Paced and sustained calls have no reference beside them, so their medians stand.
    std::vector<Estimate> medians = estimates_of(record, "median");
    medians.front() = estimate;
    return medians;
  }
  if (needs_energy()) {
    estimate.low = record.energy.value().ci_low.value_or(0);
    estimate.high = record.energy.value().ci_high.value_or(HUGE_VAL);
  }
  return {estimate};
}

std::optional<Finding> Gate::judge(const Record& record, Estimate estimate) const {
  const auto show = [&](double value) { return format_in(figure_->unit, value); };
  const auto finding = [&](stats::GateResult outcome, const std::string& text) {
    return Finding{outcome, fmt::format("{}{}", words_for(estimate.regime), text)};
  };
  const bool is_observed =
      needs_fresh_workers() || figure_->name == "min" || figure_->name == "max";
  const bool lacks_launches = !is_observed && estimate.regime != Regime::sustained &&
                              estimate.launches < stats::fewest_rounds;
  if (lacks_launches) {
    estimate.low /= stats::widest_launch_factor;
    estimate.high *= stats::widest_launch_factor;
  }
  // No number of frames bounds a share by zero, so that limit is on the frames that were run.
  if (limit_ == 0 && estimate.value == 0) estimate.high = 0;
  if (exceeds(estimate.low) && exceeds(estimate.high)) {
    return finding(stats::GateResult::failed, estimate.value
                                                  ? "it is " + show(*estimate.value)
                                                  : "it is at least " + show(estimate.low));
  }
  if (!exceeds(estimate.low) && !exceeds(estimate.high)) return std::nullopt;
  const std::string_view lever = lever_for(record, estimate.regime);
  if (std::isinf(estimate.high)) {
    return finding(
        stats::GateResult::undecided,
        fmt::format("{} calls are too few to bound it. Raise {}", estimate.samples, lever));
  }
  return finding(stats::GateResult::undecided,
                 fmt::format("{} {} to {}, holds the limit. Raise {}",
                             lacks_launches ? "what so few launches allow," : "its interval,",
                             show(estimate.low), show(estimate.high), lever));
}

std::vector<Finding> Gate::judge(const Record& record) const {
  const std::vector<Estimate> estimates = read(record);
  if (estimates.empty()) {
    const auto reason =
        record.missing.find(record.latency_ms ? std::string(figure_->field) : "latency_ms");
    return {{.text = reason == record.missing.end()
                         ? "the record has no such figure"
                         : "the figure is missing, as " + reason->second}};
  }
  std::vector<Finding> findings;
  for (const Estimate& estimate : estimates) {
    if (auto finding = judge(record, estimate)) findings.push_back(std::move(*finding));
  }
  if (findings.empty() && figure_->unit == Unit::mb &&
      kind_of_device(record.device).has_own_memory) {
    findings.push_back({.text = fmt::format("the host's {} leaves out the memory of {}",
                                            format_in(Unit::mb, estimates[0].low), record.device)});
  }
  return findings;
}

std::string_view words_for(Regime regime) {
  if (regime == Regime::tight) return "";
  return regime == Regime::paced ? "at its pace, " : "sustained, ";
}

std::string_view lever_for(const Record& record, Regime regime) {
  if (regime == Regime::sustained) return "--sustain";
  return record.sweep ? "--repetitions" : "--budget";
}

}  // namespace infermeter
