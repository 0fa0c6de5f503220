#include "predict/held_out.hpp"

#include <algorithm>
#include <cmath>

#include "base/json.hpp"
#include "base/lists.hpp"
#include "predict/prediction.hpp"
#include "stats/additive_fit.hpp"
#include "stats/descriptive.hpp"
#include "stats/ranking.hpp"

namespace infermeter::predict {

INFERMETER_DEFINE_JSON(HeldOut, networks, mean_error, median_error, within_10_percent, tau,
                       mean_error_of_macs, tau_of_macs)

HeldOut judge(const std::vector<Trial>& trials) {
  const std::vector<double> usual_ms = transformed(trials, &Trial::usual_ms);
  const auto errors = transformed(trials, [](const Trial& trial) {
    return std::fabs(trial.predicted_ms / trial.usual_ms - 1);
  });
  const auto terms = transformed(trials, [](const Trial& trial) {
    return stats::Terms{1, trial.macs};
  });
  const stats::Terms line = stats::fit_prices(terms, usual_ms);
  const auto errors_of_macs = transformed(trials, [&](const Trial& trial) {
    return std::fabs(stats::cost_of({1, trial.macs}, line) / trial.usual_ms - 1);
  });
  return {trials.size(),
          stats::mean(errors),
          stats::median(errors),
          stats::mean(transformed(errors, [](double error) { return error <= 0.1 ? 1.0 : 0.0; })),
          stats::kendall_tau(transformed(trials, &Trial::predicted_ms), usual_ms),
          stats::mean(errors_of_macs),
          stats::kendall_tau(transformed(trials, &Trial::macs), usual_ms)};
}

double calibrated_width(const std::vector<Trial>& trials, double Trial::*latency) {
  const auto score = [&](const Trial& trial) {
    return std::fabs(std::log(trial.*latency / trial.predicted_ms)) / trial.spread;
  };
  return stats::conformal_quantile(transformed(trials, score), coverage);
}

}  // namespace infermeter::predict
