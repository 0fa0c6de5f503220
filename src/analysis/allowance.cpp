#include "analysis/allowance.hpp"

#include <cmath>

#include "analysis/figures.hpp"
#include "analysis/settings.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "passes/ratios.hpp"

namespace infermeter {
namespace {

// A figure that no pass gives bounds to is taken as it is.
Estimates ratios_in(const Figure& figure, const Record& record, const Record& baseline) {
  Estimates ratios = ratios_of(record, baseline);
  std::erase_if(ratios, [&](const Estimate& each) { return each.figure != figure.name; });
  const auto fallen =
      figure.name == accuracy_section ? most_fallen_stage(record, baseline) : std::nullopt;
  const std::optional<double> own = fallen ? fallen->second.accuracy : figure.number(record);
  const std::optional<double> theirs = fallen ? fallen->first.accuracy : figure.number(baseline);
  if (ratios.empty() && figure.basis == Basis::record && own && theirs > 0) {
    const double ratio = *own / *theirs;
    ratios.push_back(
        Estimate{.words = fallen ? "in one stage, " : ""}.of(figure.name, ratio, ratio, ratio));
  }
  return ratios;
}

std::string word_for_change(const Figure& figure, bool is_higher) {
  if (figure.unit == Unit::ms) return is_higher ? "slower" : "faster";
  if (figure.unit == Unit::mb) return is_higher ? "larger" : "smaller";
  return is_higher ? "higher" : "lower";
}

}  // namespace

// Stages are paired in order, since a stage's name is often its file's, or by name if their numbers
// differ.
std::optional<std::pair<StageRecord, StageRecord>> most_fallen_stage(const Record& record,
                                                                     const Record& baseline) {
  const std::vector<StageRecord> own = stages_in(record);
  const std::vector<StageRecord> theirs = stages_in(baseline);
  std::optional<std::pair<StageRecord, StageRecord>> worst;
  double lowest = HUGE_VAL;
  for (std::int64_t i = 0; i < std::ssize(theirs); ++i) {
    const auto partner = own.size() == theirs.size()
                             ? own.begin() + i
                             : std::ranges::find(own, theirs[i].name, &StageRecord::name);
    const double before = theirs[i].accuracy.value_or(0);
    if (partner == own.end() || before == 0) continue;
    const double ratio = partner->accuracy.value_or(HUGE_VAL) / before;
    if (ratio < lowest) worst = {theirs[i], *partner};
    lowest = std::min(lowest, ratio);
  }
  return worst;
}

Allowance Allowance::parse(const std::string& text) {
  const Row parts = split(text, '=');
  if (parts.size() != 2) throw BadInput("'{}' is not like memory=10%", text);
  const Figure& figure = figure_named(parts[0]);
  const double share = parse_fraction(parts[1]);
  if (figure.is_better_higher() && share >= 1)
    throw BadInput("{} cannot fall by {}", figure.name, parts[1]);
  return {&figure, share, fmt::format("--fail-if-worse {}={}", figure.name, format_percent(share))};
}

Allowance Allowance::of_slowdown(double share) {
  return {&figure_named("median"), share, "--fail-if-slower " + format_percent(share)};
}

// Every pass that times calls by turns knows the median's ratio as the slowdown.
Limit Allowance::limit() const {
  if (figure->name == "median" || figure->name == "corrected") return {"slowdown", 1 + share};
  return {std::string(figure->name), figure->is_better_higher() ? 1 - share : 1 + share, true};
}

std::vector<Finding> Allowance::judge(const Record& record, const Record& baseline) const {
  const Estimates ratios = ratios_in(*figure, record, baseline);
  if (ratios.empty()) {
    const Record& lacking = figure->number(record) ? baseline : record;
    return {{.text = why_missing(*figure, lacking)}};
  }
  const double bound = limit().value;
  const auto is_past = [&](double ratio) {
    return figure->is_better_higher() ? ratio < bound : ratio > bound;
  };
  std::vector<Finding> findings;
  for (const Estimate& ratio : ratios) {
    const auto note = [&](stats::GateResult outcome, const std::string& text) {
      findings.push_back({outcome, fmt::format("{}{}", ratio.words, text)});
    };
    if (is_past(ratio.low) && is_past(ratio.high)) {
      note(stats::GateResult::failed,
           fmt::format("it is {}{} {} than the baseline", ratio.value ? "" : "at least ",
                       format_percent(std::fabs(ratio.value.value_or(ratio.low) - 1)),
                       word_for_change(*figure, !figure->is_better_higher())));
    } else if (is_past(ratio.low) || is_past(ratio.high)) {
      note(stats::GateResult::undecided,
           fmt::format("its ratio, {:.3f} to {:.3f}, holds the limit. Raise {}", ratio.low,
                       ratio.high, lever_for(record, ratio)));
    }
  }
  for (const Record* each : {&record, &baseline}) {
    if (findings.empty()) add_doubt_of_memory(findings, *figure, *each);
  }
  return findings;
}

void add_ratios(std::vector<Record>& records, const std::vector<Allowance>& allowances) {
  std::vector shown{&figure_named("memory"), &figure_named("load"), &figure_named("size"),
                    &figure_named("ttft"), &figure_named("tpot")};
  for (const Allowance& allowance : allowances) {
    if (allowance.limit().is_ratio) shown.push_back(allowance.figure);
  }
  for (Record& record : records) {
    if (!record.versus_baseline) continue;
    const Record& baseline = records.at(record.versus_baseline->index.value());
    for (const Figure* figure : shown) {
      const Estimates ratios = ratios_in(*figure, record, baseline);
      if (ratios.empty() || !ratios[0].value || std::isinf(ratios[0].high)) continue;
      const stats::Interval ratio{*ratios[0].value, ratios[0].low, ratios[0].high};
      std::string verdict(
          stats::verdict(ratio, figure->name == "size" ? 0 : record.method.tolerance));
      if (verdict == "slower" || verdict == "faster")
        verdict = word_for_change(*figure, verdict == "slower");
      record.sections[ratios_section][std::string(figure->name)] = {{"ratio", ratio.estimate},
                                                                    {"ci_low", ratio.low},
                                                                    {"ci_high", ratio.high},
                                                                    {"verdict", verdict}};
    }
  }
}

}  // namespace infermeter
