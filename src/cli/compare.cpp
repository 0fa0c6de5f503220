#include <algorithm>

#include <cmath>
#include "base/error.hpp"
#include "base/target.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "cli/campaign.hpp"
#include "cli/commands.hpp"
#include "cli/output.hpp"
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

Exit apply_similarity_gate(const std::vector<Record>& records, double lowest) {
  // Half of the signal's amplitude, or what a cosine at the limit allows if that is more.
  const double lowest_sqnr_db = std::min(6.1, -10 * std::log10(2 - 2 * lowest));
  const VaryingSettings settings(records);
  Exit status = Exit::done;
  for (std::size_t i = 1; i < records.size(); ++i) {
    if (!records[i].similarity) {
      fmt::print(stderr, "gate failed: the outputs of {} cannot be compared with the baseline's\n",
                 settings.label(i));
      status = Exit::gate_failed;
      continue;
    }
    for (const OutputSimilarity& output : records[i].similarity->outputs) {
      // A wrong scale leaves the cosine at 1.
      if (output.cosine >= lowest && output.sqnr_db.value_or(lowest_sqnr_db) < lowest_sqnr_db) {
        fmt::print(stderr,
                   "gate failed: output '{}' of {} has another scale: its SQNR is {:.1f} dB\n",
                   one_line(output.name), settings.label(i), *output.sqnr_db);
        status = Exit::gate_failed;
      }
      if (output.cosine >= lowest) continue;
      fmt::print(stderr,
                 "gate failed: output '{}' of {} has a cosine similarity of {:.5f}, below {}\n",
                 one_line(output.name), settings.label(i), output.cosine, lowest);
      status = Exit::gate_failed;
    }
  }
  return status;
}

// A job runs on one machine. That of a TVM RPC server runs here.
void require_one_bench(const std::vector<Point>& points) {
  const auto bench_of = [](const Point& point) {
    return is_over_tvm_rpc(point.target) ? "local" : point.target;
  };
  for (const Point& point : points) {
    if (bench_of(point) == bench_of(points[0])) continue;
    throw BadInput(
        "compare takes turns on one machine, so it cannot have both {} and {}: use `run` for a "
        "table of both",
        points[0].target, point.target);
  }
}

double parse_similarity(const std::string& text) {
  const double cosine =
      text.ends_with('%') ? parse_fraction(text) : parse_number(trimmed(text)).value_or(-1);
  if (!(cosine > 0 && cosine <= 1))
    throw BadInput("'{}' is not a cosine above 0 and up to 1, like 0.99", text);
  return cosine;
}

}  // namespace

Exit compare_command(const Arguments& arguments) {
  CommandLine line("compare", "Measure every combination in turns, and set each against the first.",
                   R"(  infermeter compare old.onnx new.onnx
  infermeter compare old.onnx new.onnx --fail-if-slower 2% --json
  infermeter compare resnet-18 --runtime onnxruntime,openvino,tvm
  infermeter compare float.tflite int8.tflite --min-similarity 0.95
  infermeter compare resnet-18 --threads 1,2
  infermeter compare model.onnx --option graph_optimization_level=all,basic)");
  MeasureOptions options;
  options.declare(line);
  std::optional<double> allowance;
  std::optional<double> lowest_cosine;
  line.group("Gates");
  line.option("--fail-if-slower", "X%", "Exit 3 if one is slower by more than this, 4 if unsure",
              [&](const std::string& text) { allowance = parse_fraction(text); });
  line.option("--min-similarity", "X", "Exit 3 if an output's cosine to the first's is below this",
              [&](const std::string& text) { lowest_cosine = parse_similarity(text); });
  if (!line.parse(arguments)) return Exit::done;

  options.validate();
  Campaign campaign(options);
  const std::size_t count = campaign.points().size();
  if (count < 2)
    throw BadInput("compare needs two points: give two models, or two values of an axis");
  if (count > most_compared)
    throw BadInput("compare takes at most {} points, not {}", most_compared, count);
  require_one_bench(campaign.points());
  if (lowest_cosine) campaign.require_twins();
  campaign.measure({campaign.points()});
  const Exit status = campaign.report();
  if (status == Exit::failed) return status;
  const Exit on_speed = allowance ? apply_gate(campaign.records(), *allowance) : Exit::done;
  const bool ruined =
      lowest_cosine && apply_similarity_gate(campaign.records(), *lowest_cosine) != Exit::done;
  return ruined ? Exit::gate_failed : worse_of(status, on_speed);
}

}  // namespace infermeter::cli
