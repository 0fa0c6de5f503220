#include <algorithm>

#include "base/machine/target.hpp"
#include "cli/output.hpp"
#include "record/layer_diff.hpp"
#include "report/changes.hpp"

namespace infermeter::cli {
namespace {

// A reviewer who reads that a model is slower wants to know where.
void ask_for_changed_layers(Request& request) {
  if (!request.method.asks(layers_field) &&
      std::ranges::none_of(request.axes.of("on"), is_over_rpc))
    request.method.passes[layers_field] = where_changed;
}

std::string format_for_review(const std::vector<Record>& records, Markup markup) {
  const std::string changes = format_changes(records, markup);
  if (changes.empty()) return format_results(records, markup);
  return changes + format_passes(records, markup, true) + format_layer_diffs(records, markup);
}

}  // namespace

Exit compare_command(const Arguments& arguments) {
  CommandLine line(
      "compare",
      "Measure every combination in turns, and set each later model against the first, at "
      "the\nsame settings. With one model, set each point against the first.",
      R"(  infermeter compare old.onnx new.onnx --layers
  infermeter compare git:main:model.onnx model.onnx --fail-if-slower 5% --markdown
  infermeter compare old.onnx new.onnx --fail-if-worse memory=10% --json
  infermeter compare resnet-18 --runtime onnxruntime,openvino,tvm
  infermeter compare float.tflite int8.tflite --min-similarity 0.95
  infermeter compare resnet-18 --threads 1,2
  infermeter compare model.onnx --option graph_optimization_level=all,basic)");
  Request request{Sampling::interleaved};
  OutputOptions output;
  declare_measuring(line, request, output);
  line.group("Further measurements");
  declare_grouping(line, request.method);
  if (!line.parse(arguments)) return Exit::done;
  // Every layer's difference rests on the ratio of the whole, which a quick look leaves rough.
  if (request.method.asks(layers_field)) request.method.is_quick = false;
  const bool is_for_pull_request = output.markdown && request.gates.is_relative();
  if (is_for_pull_request) ask_for_changed_layers(request);
  // The usual table has no ratios but the latency's.
  const bool is_for_review = is_for_pull_request || line.was_given("--fail-if-worse");
  return report(measure(request, output), request.gates, output,
                is_for_review ? format_for_review : format_results);
}

}  // namespace infermeter::cli
