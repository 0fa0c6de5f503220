
#include "base/system/output_file.hpp"
#include "cli/campaign.hpp"
#include "cli/commands.hpp"
#include "report/export/trace.hpp"
#include "report/layer_tables.hpp"

namespace infermeter::cli {
namespace {

namespace fs = std::filesystem;

// Those that are cut alike are timed in turns, and shown side by side.
std::vector<std::vector<Point>> grouped_by_cut(const std::vector<Point>& points) {
  std::vector<std::vector<Point>> groups;
  for (const Point& point : points) {
    auto group = std::ranges::find_if(
        groups, [&](const auto& known) { return is_same_cut(known[0], point); });
    if (group == groups.end()) group = groups.emplace(group);
    group->push_back(point);
  }
  return groups;
}

void require_trace_file(const fs::path& file, const MeasureOptions& options) {
  const fs::path place = fs::weakly_canonical(fs::absolute(file));
  const auto is_it = [&](const fs::path& other) {
    return place == fs::weakly_canonical(fs::absolute(other));
  };
  if (is_it(options.records.store_path()) || std::ranges::any_of(options.models, is_it))
    throw BadInput("--trace would overwrite {}", file.string());
  require_output(file, FileKind::trace);
}

}  // namespace

Exit layers_command(const Arguments& arguments) {
  CommandLine line("layers", "Show where the time goes, layer by layer.",
                   R"(  infermeter layers resnet-18 --top 10
  infermeter layers model.onnx --runtime openvino --trace layers.json
  infermeter layers model.tflite --isolated --device cpu,gpu,edgetpu --save-layers layers/)");
  MeasureOptions options;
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
  line.option("--save-layers", "DIR", "The same, and keep those models",
              path_into(options.layer_folder));
  line.option("--trace", "FILE", "Also write the layers in Chrome's trace format, for Perfetto",
              path_into(trace));
  line.option("--top", "N", "Print only the slowest so many",
              [&](const std::string& text) { most_rows = parse_count(text, 1, 1'000'000); });
  line.group("Options");
  options.declare(line, "Wall time for each point's latency, and again for its layers (3s)");
  if (!line.parse(arguments)) return Exit::done;
  isolated |= options.layer_folder.has_value();
  options.method.passes["layers"] = true;
  options.method.passes["isolated"] = isolated;
  options.validate();
  if (trace) require_trace_file(*trace, options);

  Campaign campaign(options);
  std::vector<std::vector<Point>> groups;
  if (isolated) {
    groups = grouped_by_cut(campaign.points());
    if (options.layer_folder && groups.size() > 1)
      throw BadInput("--save-layers takes one model at one set of sizes, not {}", groups.size());
  } else {
    for (const Point& point : campaign.points()) groups.push_back({point});
  }
  campaign.measure(groups);
  const Exit status = campaign.report([&](const std::vector<Record>& records, Markup markup) {
    return format_layers(records, markup, most_rows);
  });
  const auto has_layers = [](const Record& record) { return record.layers.has_value(); };
  if (trace && std::ranges::any_of(campaign.records(), has_layers))
    write_output(*trace, FileKind::trace, layer_trace(campaign.records()));
  return status;
}

}  // namespace infermeter::cli
