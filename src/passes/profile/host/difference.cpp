#include "passes/profile/host/difference.hpp"

#include <algorithm>
#include <cmath>

#include "base/lists.hpp"
#include "passes/profile/host/alignment.hpp"
#include "prepare/layer_description.hpp"
#include "stats/descriptive.hpp"
#include "stats/interval.hpp"
#include "stats/simultaneous.hpp"

namespace infermeter::profile_pass {
namespace {

// Some layers of one side, in a call of `call_ms`.
struct Portion {
  double ms = 0;
  std::vector<double> launches_ms;
  double error_ms = 0;
  std::optional<std::int64_t> macs = 0;
  Row nodes;
  Row kernels;
  const Layer* slowest = nullptr;  // A product comes before any other layer.
};

// The profiled worker is faster or slower than the clean one as a whole, by a little in each
// launch. That moves all rows together, so it is taken out of each and doubted once.
class Side {
 public:
  Side(const Profiled& profiled, double call_ms)
      : rows_(profiled.rows),
        call_ms_(call_ms),
        scale_(call_ms / profiled.record.latency_ms.value().median),
        sums_(rows_.at(0).shares.size()) {
    for (const TimedLayer& row : rows_)
      std::ranges::transform(sums_, row.shares, sums_.begin(), std::plus());
    usual_sum_ = stats::median(sums_);
  }

  const std::vector<double>& sums() const { return sums_; }

  // The layers take this share of the call.
  double attributed() const { return 1 - remainder().ms / call_ms_; }
  void attribute(double share) {
    if (attributed() > 0) scale_ *= share / attributed();
  }

  Portion portion_of(const std::vector<std::size_t>& rows) const {
    Portion portion{.launches_ms = std::vector<double>(sums_.size())};
    const auto rank = [](const Layer& layer) { return std::pair(layer.macs > 0, layer.ms); };
    for (const std::size_t row : rows) {
      const auto& [layer, shares, error_ms, weight_bytes] = rows_[row];
      portion.ms += layer.ms.value() * scale_;
      for (std::size_t i = 0; i < shares.size(); ++i)
        portion.launches_ms[i] += shares[i] * call_ms_ * (sums_[i] > 0 ? usual_sum_ / sums_[i] : 1);
      portion.error_ms += error_ms;
      portion.macs =
          portion.macs && layer.macs ? std::optional(*portion.macs + *layer.macs) : std::nullopt;
      std::ranges::copy(layer.nodes, std::back_inserter(portion.nodes));
      std::ranges::copy(layer.kernels, std::back_inserter(portion.kernels));
      if (portion.slowest == nullptr || rank(layer) > rank(*portion.slowest))
        portion.slowest = &layer;
    }
    return portion;
  }

  Portion remainder() const {
    Portion rest{.ms = call_ms_, .launches_ms = transformed(sums_, [&](double sum) {
                                   return (1 - sum) * call_ms_;
                                 })};
    for (const TimedLayer& row : rows_) {
      rest.ms -= row.layer.ms.value() * scale_;
      rest.error_ms += row.error_ms;
    }
    return rest;
  }

 private:
  const std::vector<TimedLayer>& rows_;
  double call_ms_;
  double scale_;
  std::vector<double> sums_;  // Each launch has the sum of its shares.
  double usual_sum_ = 0;
};

std::vector<double> gaps_between(const Side& rival, const Side& baseline) {
  std::vector<double> gaps = rival.sums();
  std::ranges::transform(gaps, baseline.sums(), gaps.begin(), std::minus());
  return gaps;
}

// Returns how far all of the rival's rows may be off together, as a share of each.
double common_doubt(const Comparison& versus, const std::vector<double>& gaps) {
  return std::hypot(std::max(versus.ci_high / versus.ratio - 1, 1 - versus.ci_low / versus.ratio),
                    stats::margin_of_mean(gaps));
}

// One runtime has the same work between as many kernels. Unless the launches show otherwise, the
// two remainders then differ only by noise, which would shift every row.
bool have_one_remainder(const Profiled& rival, const Profiled& baseline,
                        const std::vector<double>& gaps) {
  const auto setting_of = [](const Profiled& side) {
    const Record& record = side.record;
    return std::tuple(record.runtime.library, record.device, record.threads,
                      record.requested.options, side.rows.size());
  };
  return setting_of(rival) == setting_of(baseline) &&
         std::fabs(stats::mean(gaps)) <= stats::margin_of_mean(gaps);
}

// A node that both models have, and one runtime folds away, is neither added nor removed.
std::string kind_of(const Portion& own, const Portion& theirs, const Counterparts& counterparts) {
  const bool is_own = own.slowest != nullptr;
  const Layer& layer = is_own ? *own.slowest : *theirs.slowest;
  if (layer.kind == "conversion" || layer.kind == "unmapped") return layer.kind;
  if (is_own && theirs.slowest != nullptr) return "nodes";
  if ((is_own ? counterparts.in_baseline : counterparts.in_rival).contains(layer.name))
    return "nodes";
  if (is_conversion(layer.op)) return "conversion";
  return is_own ? "added" : "removed";
}

LayerDifference row_of(const Portion& own, const Portion& theirs) {
  LayerDifference row{.name = "unattributed",
                      .kind = "unattributed",
                      .nodes = own.nodes,
                      .baseline_nodes = theirs.nodes,
                      .kernels = own.kernels,
                      .baseline_kernels = theirs.kernels,
                      .ms = own.ms,
                      .baseline_ms = theirs.ms,
                      .delta_ms = own.ms - theirs.ms,
                      .macs = own.macs,
                      .baseline_macs = theirs.macs};
  for (const Layer* layer : {theirs.slowest, own.slowest}) {
    if (layer == nullptr) continue;
    row.name = layer->name;
    row.op = layer->op;
    if (layer->module) row.module = layer->module;
  }
  if (own.slowest != nullptr) row.precision = own.slowest->precision;
  if (theirs.slowest != nullptr) row.baseline_precision = theirs.slowest->precision;
  return row;
}

std::string verdict_of(const LayerDifference& row, double call_ms, double tolerance) {
  const auto is_within = [&](double ms) {
    return std::max(-row.ci_low, row.ci_high) <= tolerance * ms;
  };
  if (is_within(row.baseline_ms)) return "same";
  if (row.ci_low > 0) return "slower";
  if (row.ci_high < 0) return "faster";
  return is_within(call_ms) ? "same" : "unsure";
}

}  // namespace

// The two latencies met the machine at different moments, so the rival's call is taken as the
// baseline's times their ratio from the turns.
LayerDiff difference_of(const Profiled& rival, const Profiled& baseline) {
  const Comparison& versus = rival.record.versus_baseline.value();
  const double call_ms = baseline.record.latency_ms.value().median;
  Side of_rival(rival, call_ms * versus.ratio);
  Side of_baseline(baseline, call_ms);
  const std::vector<double> gaps = gaps_between(of_rival, of_baseline);
  if (have_one_remainder(rival, baseline, gaps)) {
    const double share = (of_rival.attributed() + of_baseline.attributed()) / 2;
    for (Side* side : {&of_rival, &of_baseline}) side->attribute(share);
  }
  LayerDiff rows;
  std::vector<stats::Repeats> repeats;
  std::vector<double> errors_ms;
  const auto add = [&](const Portion& own, const Portion& theirs) {
    rows.push_back(row_of(own, theirs));
    stats::Repeats deltas{own.launches_ms, std::max(std::fabs(own.ms), std::fabs(theirs.ms))};
    for (std::size_t i = 0; i < deltas.values.size(); ++i)
      deltas.values[i] -= theirs.launches_ms.at(i);
    repeats.push_back(std::move(deltas));
    errors_ms.push_back(own.error_ms + theirs.error_ms);
  };

  const Counterparts counterparts = find_counterparts(*rival.graph, *baseline.graph);
  for (const AlignedLayers& group :
       align_layers(transformed(rival.rows, &TimedLayer::layer),
                    transformed(baseline.rows, &TimedLayer::layer), counterparts)) {
    const Portion own = of_rival.portion_of(group.rival);
    const Portion theirs = of_baseline.portion_of(group.baseline);
    add(own, theirs);
    rows.back().kind = kind_of(own, theirs, counterparts);
  }
  add(of_rival.remainder(), of_baseline.remainder());
  repeats.back().size = call_ms;

  const std::vector<double> margins = stats::simultaneous_margins(repeats);
  const double doubt = common_doubt(versus, gaps);
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const double margin = std::hypot(margins[i], rows[i].ms * doubt) + errors_ms[i];
    rows[i].ci_low = rows[i].delta_ms - margin;
    rows[i].ci_high = rows[i].delta_ms + margin;
    rows[i].verdict = verdict_of(rows[i], call_ms, rival.record.method.tolerance);
  }
  std::stable_sort(rows.begin(), rows.end() - 1, [](const auto& a, const auto& b) {
    return std::fabs(a.delta_ms) > std::fabs(b.delta_ms);
  });
  return rows;
}

}  // namespace infermeter::profile_pass
