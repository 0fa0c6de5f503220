#include <algorithm>
#include <filesystem>

#include "base/system/output_file.hpp"
#include "cli/output.hpp"
#include "report/export/exports.hpp"
#include "report/layer_tables.hpp"

namespace infermeter::cli {
namespace {

namespace fs = std::filesystem;

void require_trace_file(const fs::path& file, const Request& request) {
  const fs::path place = fs::weakly_canonical(fs::absolute(file));
  const auto is_it = [&](const fs::path& other) {
    return place == fs::weakly_canonical(fs::absolute(other));
  };
  if (is_it(request.store_path()) || std::ranges::any_of(expand_models(request.models), is_it))
    throw BadInput("--trace would overwrite {}", file.string());
  require_output(file, FileKind::trace);
}

}  // namespace

Exit layers_command(const Arguments& arguments) {
  CommandLine line("layers", "Show where the time goes, layer by layer.",
                   R"(  infermeter layers resnet-18 --top 10
  infermeter layers bert.onnx --dim sequence=128 --group module:2
  infermeter layers model.onnx --runtime openvino --trace layers.json
  infermeter layers model.tflite --isolated --device cpu,gpu,edgetpu --save-layers layers/)");
  Request request;
  OutputOptions output;
  bool isolated = false;
  std::optional<fs::path> trace;
  std::optional<std::size_t> most_rows;
  const auto path_into = [](std::optional<fs::path>& path) {
    return [&path](const std::string& text) {
      if (text.empty()) throw BadInput("it needs a name");
      path = text;
    };
  };
  line.group("Layers");
  line.flag("--isolated", isolated, "Time each operator as a model of its own, on each device");
  line.option("--save-layers", "DIR", "The same, and keep those models", path_into(request.folder));
  line.option("--trace", "FILE", "Also write the layers in Chrome's trace format, for Perfetto",
              path_into(trace));
  line.option("--top", "N", "Print only the slowest so many",
              [&](const std::string& text) { most_rows = parse_count(text, 1, 1'000'000); });
  declare_grouping(line, request.method);
  line.group("Options");
  declare_measuring(line, request, output);
  if (!line.parse(arguments)) return Exit::done;
  // Points that are cut alike are timed in turns, and shown side by side.
  if (isolated || request.folder) request.sampling = Sampling::by_model;
  for (const PassSpec& pass : passes()) {
    if (pass.field == layers_field)
      request.method.passes[pass.name] = !pass.times_parts || isolated || request.folder;
  }
  if (trace) require_trace_file(*trace, request);

  const Results results = measure(request, output);
  const Exit status = report(results, request.gates, output,
                             [&](const std::vector<Record>& records, Markup markup) {
                               return format_layers(records, markup, most_rows);
                             });
  const auto has_layers = [](const Record& record) { return record.layers.has_value(); };
  if (trace && std::ranges::any_of(results.records, has_layers))
    write_output(*trace, FileKind::trace, layer_trace(results.records));
  return status;
}

}  // namespace infermeter::cli
