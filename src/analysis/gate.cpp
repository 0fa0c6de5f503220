#include "analysis/gate.hpp"

#include <cmath>

#include "analysis/figures.hpp"
#include "base/error.hpp"
#include "base/machine/device_kind.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "passes/spec.hpp"
#include "stats/stopping.hpp"

namespace infermeter {
namespace {

double parse_limit(const std::string& text, Unit unit) {
  if (unit == Unit::share) {
    if (const double share = parse_fraction(text); share < 1) return share;
    throw BadInput("'{}' is not a share of the frames, like 1%", text);
  }
  if (unit == Unit::score) {
    if (const double score = parse_number(text) == 1 ? 1 : parse_fraction(text); score <= 1)
      return score;
    throw BadInput("'{}' is not a share of the samples, like 75%", text);
  }
  if (unit == Unit::count) {
    if (const auto count = parse_number(text); count && std::isfinite(*count)) return *count;
    throw BadInput("'{}' is not a number", text);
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

// More calls would not settle such a limit. Only the latency pass's estimates have no words.
bool is_within_wander(double limit, const Estimate& estimate, const Record& record) {
  if (!record.speed || !estimate.value || !estimate.words.empty()) return false;
  const double factor =
      estimate.figure == "throughput" ? *estimate.value / limit : limit / *estimate.value;
  return record.speed->wander_low <= factor && factor <= record.speed->wander_high;
}

}  // namespace

Gate::Gate(const std::string& text, bool is_requirement) : text_(trimmed(text)) {
  const std::size_t sign = text_.find_first_of("<>");
  if (sign == std::string::npos) {
    throw BadInput("'{}' is not like 'p99{}33ms'; a shell needs the quotes", text_,
                   is_requirement ? '<' : '>');
  }
  const std::string name = text_.substr(0, sign);
  const bool is_similarity = is_requirement && lower_case(trimmed(name)) == "similarity";
  figure_ = is_similarity ? &column_named("cosine") : &figure_named(name);
  const bool has_equals = text_.substr(sign + 1).starts_with('=');
  fails_above_ = (text_[sign] == '>') != is_requirement;
  fails_at_limit_ = has_equals != is_requirement;
  limit_ = parse_limit(trimmed(text_.substr(sign + (has_equals ? 2 : 1))), figure_->unit);
  // The habit of --fail-if would ask for a slow or a wrong model.
  if (is_requirement && fails_above_ == figure_->is_better_higher())
    throw BadInput(
        "'{}' asks for a worse figure: a requirement says what must hold, as in 'p99<20ms' or "
        "'accuracy>75%'",
        text_);
}

bool Gate::exceeds(double value) const {
  return value == limit_ ? fails_at_limit_ : (value > limit_) == fails_above_;
}

// A figure that no pass gives bounds to is taken as it is.
std::vector<Estimate> Gate::read(const Record& record) const {
  Estimates estimates = estimates_of(record);
  std::erase_if(estimates, [&](const Estimate& each) { return each.figure != figure_->name; });
  const std::optional<double> value = figure_->number(record);
  if (estimates.empty() && value && (record.latency_ms || figure_->unit == Unit::score))
    estimates.push_back(Estimate{.needs_launches = false}.of(figure_->name, value, value, value));
  return estimates;
}

std::optional<Finding> Gate::judge(const Record& record, Estimate estimate) const {
  const auto show = [&](double value) { return format_in(figure_->unit, value); };
  const auto finding = [&](stats::GateResult outcome, const std::string& text) {
    return Finding{outcome, fmt::format("{}{}", estimate.words, text)};
  };
  const bool lacks_launches = estimate.needs_launches && estimate.launches < stats::fewest_rounds;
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
  const std::string_view lever = lever_for(record, estimate);
  if (std::isinf(estimate.high)) {
    return finding(
        stats::GateResult::undecided,
        fmt::format("{} calls are too few to bound it. Raise {}", estimate.samples, lever));
  }
  return finding(
      stats::GateResult::undecided,
      fmt::format("{} {} to {}, holds the limit. {}",
                  lacks_launches ? "what so few launches allow," : "its interval,",
                  show(estimate.low), show(estimate.high),
                  is_within_wander(limit_, estimate, record)
                      ? "The machine may wander that far: use `compare` with --fail-if-slower"
                      : fmt::format("Raise {}", lever)));
}

std::vector<Finding> Gate::judge(const Record& record) const {
  if (figure_->column == "cosine" && record.similarity) return judge_similarity(record, limit_);
  const std::vector<Estimate> estimates = read(record);
  if (estimates.empty()) return {{.text = why_missing(*figure_, record)}};
  std::vector<Finding> findings;
  for (const Estimate& estimate : estimates) {
    if (auto finding = judge(record, estimate)) findings.push_back(std::move(*finding));
  }
  if (findings.empty()) add_doubt_of_memory(findings, *figure_, record);
  return findings;
}

std::vector<Finding> judge_similarity(const Record& record, double lowest) {
  if (!record.similarity)
    return {{stats::GateResult::failed, "its outputs cannot be compared with the baseline's"}};
  // The noise may be half of the signal's amplitude, or what a cosine at the limit allows if more.
  const double lowest_sqnr_db = std::min(6.1, -10 * std::log10(2 - 2 * lowest));
  std::vector<Finding> findings;
  for (const OutputSimilarity& output : record.similarity->outputs) {
    if (output.cosine < lowest) {
      findings.push_back(
          {stats::GateResult::failed, fmt::format("output '{}' has a cosine similarity of {:.5f}",
                                                  output.name, output.cosine)});
    } else if (output.sqnr_db.value_or(lowest_sqnr_db) < lowest_sqnr_db) {
      // A wrong scale leaves the cosine at 1.
      findings.push_back({stats::GateResult::failed,
                          fmt::format("output '{}' has another scale: its SQNR is {:.1f} dB",
                                      output.name, output.sqnr_db.value())});
    }
  }
  return findings;
}

std::string why_missing(const Figure& figure, const Record& record) {
  const std::string field(figure.field.empty() ? figure.column : figure.field);
  const auto reason = record.missing.find(record.error ? "latency_ms" : field);
  return reason == record.missing.end() ? "the record has no such figure"
                                        : "the figure is missing, as " + reason->second;
}

void add_doubt_of_memory(std::vector<Finding>& findings, const Figure& figure,
                         const Record& record) {
  if (figure.unit != Unit::mb || figure.basis != Basis::launch ||
      !kind_of_device(record.device).has_own_memory)
    return;
  findings.push_back(
      {.text = fmt::format("the host's {} leaves out the memory of {}",
                           format_in(Unit::mb, figure.number(record).value_or(0)), record.device)});
}

std::string_view lever_for(const Record& record, const Estimate& estimate) {
  if (!estimate.lever.empty()) return estimate.lever;
  return record.sweep ? "--repetitions" : "--budget";
}

}  // namespace infermeter
