#include "predict/table_learning.hpp"

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "base/lists.hpp"
#include "base/system/cores.hpp"
#include "base/timestamps.hpp"
#include "predict/boosting.hpp"
#include "predict/measured_rows.hpp"

namespace infermeter::predict {
namespace {

constexpr std::size_t folds_of_rows = 10;
// The cost of a rarer operation cannot be told from the rest of its rows.
constexpr int fewest_rows_of_an_op = 3;
// Only a rate falls so steadily as the work grows.
constexpr double least_tau_of_macs = -0.3;
constexpr Boosting boosting_of_rows{Boosting::Target::factor, 150, 3, 0.05};

SpaceCosts fit_rows(const std::vector<Measured>& all, std::optional<std::size_t> held_out) {
  std::vector<const Measured*> rows;
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (i % folds_of_rows != held_out) rows.push_back(&all[i]);
  }
  SpaceCosts costs{
      .space = all[0].member.space, .fewest_macs = HUGE_VAL, .smallest_batch = HUGE_VAL};
  costs.prices =
      stats::fit_prices(transformed(rows, [](const Measured* row) { return row->member.terms; }),
                        transformed(rows, &Measured::usual_ms));
  std::vector<Example> examples;
  std::map<std::string, int> rows_by_op;
  for (const Measured* row : rows) {
    const Member& member = row->member;
    examples.push_back(
        {&member.features, row->usual_ms() / stats::cost_of(member.terms, costs.prices)});
    for (const std::string& op : member.ops) {
      if (++rows_by_op[op] == fewest_rows_of_an_op) costs.ops.push_back(op);
    }
    costs.fewest_macs = std::min(costs.fewest_macs, member.macs);
    costs.most_macs = std::max(costs.most_macs, member.macs);
    costs.smallest_batch = std::min(costs.smallest_batch, static_cast<double>(member.batch));
    costs.largest_batch = std::max(costs.largest_batch, static_cast<double>(member.batch));
  }
  costs.factors = boost(examples, boosting_of_rows);
  return costs;
}

}  // namespace

Predictor learn_table(const std::filesystem::path& file, const std::string& column,
                      const Axes& axes) {
  const MeasuredRows table = read_measured_rows(file, column, axes);
  const std::vector<Measured>& rows = table.models;
  require_xgboost();
  std::vector<Trial> by_model(rows.size());
  for_each_index(folds_of_rows, true, [&](std::size_t fold) {
    const SpaceCosts costs = fit_rows(rows, fold);
    for (std::size_t i = fold; i < rows.size(); i += folds_of_rows)
      by_model[i] = {.predicted_ms = costs.estimate(rows[i].member).ms,
                     .usual_ms = rows[i].usual_ms(),
                     .macs = rows[i].member.macs};
  });
  // The interval must hold a model's rows however far they are from each other.
  std::vector<Trial> by_row;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    for (const double ms : rows[i].ms) by_row.emplace_back(by_model[i]).measured_ms = ms;
  }
  const HeldOut held_out = judge(by_model);
  if (held_out.tau_of_macs.value_or(0) < least_tau_of_macs)
    throw BadInput("the column '{}' falls as the models' work grows, so it is not a latency",
                   column);
  return {.settings = table.settings,
          .learned_at = utc_now(),
          .held_out = held_out,
          .calibration = {calibrated_width(by_row, &Trial::measured_ms)},
          .space = fit_rows(rows, {})};
}

}  // namespace infermeter::predict
