#include "analysis/gates.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "analysis/figures.hpp"
#include "analysis/settings.hpp"
#include "base/error.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "passes/spec.hpp"
#include "stats/tail.hpp"

namespace infermeter {
namespace {

using stats::GateResult;
using Findings = std::vector<Finding>;

std::optional<Finding> judge_finiteness(const Record& record, const Record* baseline) {
  if (!has_warning(record, "non_finite_output")) return std::nullopt;
  if (baseline == nullptr)
    return {{.text = "its outputs have NaN or infinity. Give real data with --input, or if they "
                     "are meant, `compare` it with a model that has the same"}};
  if (!baseline->non_finite_digest)
    return {{GateResult::failed, "its outputs have NaN or infinity, and the baseline's have none"}};
  if (baseline->non_finite_digest == record.non_finite_digest) return std::nullopt;
  return {{.text = "its outputs have NaN or infinity in other places than the baseline's"}};
}

// Figures that rest on a guess can neither pass a gate nor fail it.
std::optional<Finding> judge_guesses(const Record& record, const Record* baseline) {
  const Record& guessed = record.guesses.empty() && baseline != nullptr ? *baseline : record;
  if (guessed.guesses.empty()) return std::nullopt;
  return {{.text = fmt::format("{} cost rests on a guess. Give {}",
                               &guessed == &record ? "its" : "the baseline's",
                               join(guessed.guesses, " "))}};
}

// A gate on a pass's figure switches that pass on, unless the pass needs a value.
void ask_for_pass(const Figure& figure, const std::string& gate, Method& method) {
  const PassSpec& pass = *std::ranges::find(passes(), figure.pass, &PassSpec::name);
  if (pass.is_asked_by(method)) return;
  const PassOption& option = pass.options.at(0);
  if (!option.value_name.empty()) throw BadInput("{} needs {}", gate, option.flag);
  option.apply(method, "true");
}

void ask_for(const Figure& figure, const std::string& gate, const Limit& limit, Method& method) {
  if (!figure.pass.empty()) ask_for_pass(figure, gate, method);
  if (figure.unit == Unit::mj) method.passes[energy_section] = true;
  // A further pass goes on only for a fixed limit.
  if (figure.basis == Basis::record || (limit.is_ratio && !figure.pass.empty())) return;
  method.limits.push_back(limit);
  if (const auto share = allowed_share(limit); share && figure.pass.empty())
    method.min_samples = std::max(method.min_samples, stats::calls_to_bound(*share));
}

class Judge {
 public:
  Judge(const Gates& gates, const std::vector<Record>& records, std::string& complaints)
      : gates_(gates), records_(records), settings_(records), complaints_(complaints) {}

  GateResult judge_all() {
    // The change that mends a gate must not fail because the old model is past its limit.
    const std::size_t spared = gates_.is_relative() ? gates_.old_points : 0;
    for (std::size_t i = spared; i < records_.size(); ++i) judge_one(i);
    return worst_;
  }

 private:
  const Record* baseline_of(std::size_t i) const {
    if (i < gates_.old_points) return successor_with_same_outputs(i);
    const auto& versus = records_[i].versus_baseline;
    return gates_.is_comparison && versus ? &records_.at(versus->index.value()) : nullptr;
  }

  // NaN or infinity in an old model's outputs does no harm if a new model has the same.
  const Record* successor_with_same_outputs(std::size_t i) const {
    const auto found = std::ranges::find_if(records_, [&](const Record& other) {
      return other.versus_baseline && other.versus_baseline->index == i &&
             other.non_finite_digest == records_[i].non_finite_digest;
    });
    return found == records_.end() ? nullptr : &*found;
  }

  void judge_one(std::size_t i) {
    const Record& record = records_[i];
    const Record* baseline = baseline_of(i);
    const bool is_rival = gates_.is_relative() && baseline != nullptr;
    if (gates_.limits.empty() && !is_rival) return;
    if (const auto finding = judge_finiteness(record, baseline)) note(i, "", {*finding});
    if (const auto finding = judge_guesses(record, is_rival ? baseline : nullptr))
      return note(i, "", {*finding});
    note_failed_passes(i, record, "its");
    for (const Gate& gate : gates_.limits) note(i, gate.text(), gate.judge(record));
    if (!is_rival) return;
    note_failed_passes(i, *baseline, "the baseline's");
    for (const Allowance& allowance : gates_.allowances)
      note(i, allowance.flag, allowance.judge(record, *baseline));
    if (const auto& lowest = gates_.lowest_cosine)
      note(i, fmt::format("--min-similarity {}", *lowest), judge_similarity(record, *lowest));
  }

  void note_failed_passes(std::size_t i, const Record& record, std::string_view whose) {
    for (const auto& [field, error] : record.failed_passes)
      note(i, "", {{.text = fmt::format("{} pass for {} failed: {}", whose, field, error)}});
  }

  void note(std::size_t i, const std::string& gate, const Findings& findings) {
    for (const auto& [outcome, text] : findings) {
      worst_ = std::max(worst_, outcome);
      complaints_ +=
          fmt::format("gate {}: {}{}: {}\n", outcome == GateResult::failed ? "failed" : "undecided",
                      gate.empty() ? "" : gate + ": ", settings_.label(i), one_line(text));
    }
  }

  const Gates& gates_;
  const std::vector<Record>& records_;
  VaryingSettings settings_;
  std::string& complaints_;
  GateResult worst_ = gates_.lacks_records ? GateResult::undecided : GateResult::passed;
};

}  // namespace

void Gates::ask_of(Method& method) const {
  method.is_gated = !limits.empty() || !allowances.empty();
  for (const Allowance& allowance : allowances)
    ask_for(*allowance.figure, allowance.flag, allowance.limit(), method);
  for (const Gate& gate : limits) {
    ask_for(gate.figure(), fmt::format("--fail-if '{}'", gate.text()),
            {std::string(gate.figure().name), gate.limit()}, method);
  }
}

void Gates::require_figures_of(const std::vector<Point>& points) const {
  std::vector<const Figure*> limited = transformed(allowances, &Allowance::figure);
  for (const Gate& gate : limits) limited.push_back(&gate.figure());
  for (const Figure* figure : limited) {
    if (figure->name == accuracy_section && std::ranges::none_of(points, &Point::has_labels))
      throw BadInput("a limit on accuracy needs --data and --labels");
    if (figure->field == generation_section && std::ranges::none_of(points, &Point::generates))
      throw BadInput("a limit on {} needs a language model and --generate", figure->name);
    const auto is_served = [](const Point& point) {
      return point.rate() || point.choice("concurrency");
    };
    if (figure->field == generation_section && figure->basis == Basis::calls &&
        std::ranges::any_of(points, is_served)) {
      throw BadInput(
          "under load only whole responses are timed, so limit their median or p99, and {} in a "
          "command without --rate and --concurrency",
          figure->name);
    }
  }
}

stats::GateResult Gates::judge(const std::vector<Record>& records, std::string& complaints) const {
  if (empty()) return GateResult::passed;
  if (!records.empty()) return Judge(*this, records, complaints).judge_all();
  complaints += "gate undecided: there is no record to judge\n";
  return GateResult::undecided;
}

}  // namespace infermeter
