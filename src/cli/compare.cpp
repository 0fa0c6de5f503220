#include <algorithm>

#include "base/error.hpp"
#include "base/machine/target.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "cli/campaign.hpp"
#include "cli/commands.hpp"

namespace infermeter::cli {
namespace {

// All of them are loaded at once.
constexpr std::size_t most_compared = 64;

// A job runs on one machine. That of a TVM RPC server runs here.
void require_one_bench(const std::vector<Point>& points) {
  const auto bench_of = [](const Point& point) {
    return is_over_rpc(point.target) ? "local" : point.target;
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
  CommandLine line(
      "compare",
      "Measure every combination in turns, and set each later model against the first, at "
      "the\nsame settings. With one model, set each point against the first.",
      R"(  infermeter compare old.onnx new.onnx
  infermeter compare old.onnx new.onnx --fail-if-slower 2% --json
  infermeter compare resnet-18 --runtime onnxruntime,openvino,tvm
  infermeter compare float.tflite int8.tflite --min-similarity 0.95
  infermeter compare resnet-18 --threads 1,2
  infermeter compare model.onnx --option graph_optimization_level=all,basic)");
  MeasureOptions options;
  options.declare(line);
  Gates& gates = options.records.gates;
  gates.is_comparison = true;
  line.group("Gates");
  line.option("--fail-if-slower", "X%", "Exit 3 if one is slower by more than this, 4 if unsure",
              [&](const std::string& text) { gates.allowed_slowdown = parse_fraction(text); });
  line.option("--min-similarity", "X", "Exit 3 if an output's cosine to the first's is below this",
              [&](const std::string& text) { gates.lowest_cosine = parse_similarity(text); });
  if (!line.parse(arguments)) return Exit::done;

  options.validate();
  Campaign campaign(options);
  const std::size_t count = campaign.points().size();
  if (count < 2)
    throw BadInput("compare needs two points: give two models, or two values of an axis");
  if (count > most_compared)
    throw BadInput("compare takes at most {} points, not {}", most_compared, count);
  require_one_bench(campaign.points());
  gates.old_points = campaign.set_against_first_model();
  if (gates.lowest_cosine) campaign.require_twins(std::max<std::size_t>(gates.old_points, 1));
  campaign.measure({campaign.points()});
  return campaign.report();
}

}  // namespace infermeter::cli
