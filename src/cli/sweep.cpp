#include "analysis/settings.hpp"
#include "base/units.hpp"
#include "cli/output.hpp"
#include "cli/plan_options.hpp"
#include "report/export/exports.hpp"

namespace infermeter::cli {
namespace {

void print_preview_as_json(const Preview& preview, const OutputOptions& output) {
  Json points = Json::array();
  for (const auto& [planned, state, visits] : preview.points) {
    points.push_back({{"requested", json_of(planned.point)},
                      {"runtime_version", planned.runtime_version},
                      {"state", state},
                      {"visits_to_make", visits}});
  }
  print_json_results({}, output, {{"points", std::move(points)}, {"excluded", preview.excluded}});
}

void print_preview(const Preview& preview, Markup markup) {
  std::vector<Row> rows{{"model", "runtime", "device", "precision", "batch", "threads", "other",
                         "state", "visits to make"}};
  std::int64_t visits = 0;
  for (const auto& [planned, state, owed] : preview.points) {
    visits += owed;
    const Point& point = planned.point;
    const Record wanted{{.runtime = {point.runtime, planned.runtime_version}, .requested = point}};
    Row others{point.signature().value_or(""), sizes_of(wanted), point.sizes().value_or(""),
               options_of(wanted)};
    for (const Axis* axis : further_axes()) {
      if (const auto value = axis->value_in(point)) others.push_back(axis->name + "=" + *value);
    }
    std::erase(others, "");
    rows.push_back({point.model, runtime_of(wanted), point.device, planned.precision,
                    std::to_string(planned.batch),
                    point.threads ? std::to_string(*point.threads) : "all", join(others, " "),
                    state, std::to_string(owed)});
  }
  fmt::print(
      "{}\n{} points, and {} excluded. {} visits to make, which take at least {}; slow models,\n"
      "gates, output checks, --energy and --pace add to that.\n",
      format_captioned("", rows, "llllrrllr", markup), preview.points.size(), preview.excluded,
      visits, format_time_span(preview.least_time));
}

}  // namespace

Exit sweep_command(const Arguments& arguments) {
  CommandLine line(
      "sweep",
      "Measure many points in shuffled visits, and store each visit as it ends. The same\n"
      "command again measures only what is missing. A MODEL may be a plan, FILE.toml.",
      R"(  infermeter sweep resnet-18 mobilenet --runtime onnxruntime=all,openvino --batch 1:16
  infermeter sweep nb201:all --tag search
  infermeter sweep examples/cpu-batch-sweep.toml --dry-run
  infermeter sweep vgg-16 mobilenet --batch 1:16 --exclude model=vgg-16,batch=5:16)");
  Request request{Sampling::resumable};
  OutputOptions output;
  bool dry_run = false;
  declare_measuring(line, request, output);
  line.flag("--dry-run", dry_run, "List the points and what is stored of them; measure nothing");
  if (!line.parse(arguments)) return Exit::done;
  const PlanOptions plan(request, line);
  output.validate();
  request.settle();
  plan.require_known_exclusions();
  if (!output.json) request.most_points_with_samples = most_rows_in_grid;
  if (output.json && !output.samples) request.most_points_with_samples = 0;

  Preview preview;
  Results results;
  try {
    ask_or_print_error(output.json, [&] {
      with_engine(request, [&](Engine& engine) {
        if (dry_run)
          preview = engine.preview();
        else
          results = engine.measure();
      });
    });
  } catch (const BadInput& error) {
    throw BadInput("{}", plan.located(error.what()));
  }
  if (dry_run) {
    output.json ? print_preview_as_json(preview, output) : print_preview(preview, output.markup());
    return Exit::done;
  }
  if (results.stopped_by)
    *results.stopped_by +=
        ". The visits before that are stored, and the same command goes on from there";
  return report(results, request.gates, output);
}

}  // namespace infermeter::cli
