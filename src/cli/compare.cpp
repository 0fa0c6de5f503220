#include <algorithm>

#include "base/error.hpp"
#include "base/units.hpp"
#include "cli/campaign.hpp"
#include "cli/commands.hpp"
#include "report/settings.hpp"
#include "stats/verdict.hpp"

namespace infermeter::cli {
namespace {

// All of them are loaded at once.
constexpr std::size_t most_compared = 64;

Exit apply_gate(const std::vector<Record>& records, double allowance) {
  const VaryingSettings settings(records);
  stats::Gate worst = stats::Gate::passed;
  for (std::size_t i = 1; i < records.size(); ++i) {
    const Comparison& versus = records[i].versus_baseline.value();
    const stats::Gate gate =
        stats::slowdown_gate({versus.ratio, versus.ci_low, versus.ci_high}, allowance);
    worst = std::max(worst, gate);
    if (gate == stats::Gate::failed) {
      fmt::print(stderr, "gate failed: {} is more than {} slower than the baseline\n",
                 settings.label(i), format_percent(allowance));
    } else if (gate == stats::Gate::undecided) {
      fmt::print(stderr,
                 "gate undecided: {} may or may not be more than {} slower. Raise --budget and "
                 "lower --tolerance.\n",
                 settings.label(i), format_percent(allowance));
    }
  }
  if (worst == stats::Gate::passed) return Exit::done;
  return worst == stats::Gate::failed ? Exit::gate_failed : Exit::gate_undecided;
}

}  // namespace

Exit compare_command(const Arguments& arguments) {
  CommandLine line("compare", "Measure every combination in turns, and set each against the first.",
                   R"(  infermeter compare old.onnx new.onnx
  infermeter compare old.onnx new.onnx --fail-if-slower 2% --json
  infermeter compare resnet-18 --threads 1,2
  infermeter compare model.onnx --option graph_optimization_level=all,basic)");
  MeasureOptions options;
  options.declare(line);
  std::optional<double> allowance;
  line.option("--fail-if-slower", "X%", "Exit 3 if one is slower by more than this, 4 if unsure",
              [&](const std::string& text) { allowance = parse_fraction(text); });
  if (!line.parse(arguments)) return Exit::done;

  Campaign campaign(options);
  const std::size_t count = campaign.points().size();
  if (count < 2)
    throw BadInput("compare needs two points: give two models, or two values of an axis");
  if (count > most_compared)
    throw BadInput("compare takes at most {} points, not {}", most_compared, count);
  campaign.measure({campaign.points()});
  const Exit status = campaign.report();
  return status == Exit::done && allowance ? apply_gate(campaign.records(), *allowance) : status;
}

}  // namespace infermeter::cli
