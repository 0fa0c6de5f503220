#include <algorithm>
#include <map>
#include <string>

#include "analysis/settings.hpp"
#include "base/error.hpp"
#include "base/lists.hpp"
#include "base/units.hpp"
#include "cli/options.hpp"
#include "cli/output.hpp"
#include "plan/plan_file.hpp"
#include "prepare/model_source.hpp"
#include "report/export/exports.hpp"

namespace infermeter::cli {
namespace {

// Fills a sweep's request from the plan among its models, if it has one, after its flags.
class PlanOptions {
 public:
  // Throws BadInput.
  PlanOptions(Request& request, const CommandLine& line)
      : request_(request), exclusion_places_(request.exclusions.size(), "--exclude") {
    const auto is_plan = [](const std::string& model) {
      return is_toml(model) && !git::is_git_name(model) && !has_stages(model);
    };
    const auto plans = std::ranges::count_if(request.models, is_plan);
    if (plans > 1) throw BadInput("a sweep takes one plan, not {}", plans);
    if (plans == 1) apply(std::string(*std::ranges::find_if(request.models, is_plan)), line);
  }

  // Throws BadInput if an exclusion names what the sweep does not have.
  void require_known_exclusions() const {
    if (request_.exclusions.empty()) return;
    const Row models = expand_models(request_.models);
    for (std::size_t i = 0; i < request_.exclusions.size(); ++i) {
      if (!exclusion_places_[i].empty())
        naming(exclusion_places_[i],
               [&] { request_.exclusions[i].require_known(models, request_.axes); });
    }
  }

  // The error, with the line of the plan that it is about, if that can be told.
  // Flags sort before most models' names, and are the closer cause.
  std::string located(const std::string& error) const {
    for (const auto& [words, place] : places_) {
      if (contains(error, words + ":") || contains(error, words + " ")) {
        return fmt::format("{}: {}", place, error);
      }
    }
    return error;
  }

 private:
  // A flag replaces the plan's key of its name, except for those that add up.
  void apply(const std::string& file, const CommandLine& line) {
    const std::vector<Option> options = options_of(request_);
    Row keys{"model"};
    for (const Option& option : options) {
      if (option.is_for_plans) keys.push_back(option.flag.substr(2));
    }
    std::ranges::sort(keys);
    Row& models = request_.models;
    std::erase(models, file);
    const bool models_given = !models.empty();
    const bool is_narrowed = models_given || line.was_given("--dim") || line.was_given("--shape") ||
                             line.was_given("--option");
    for (const PlanEntry& entry : read_plan(file, keys, line.names())) {
      const std::string flag = "--" + entry.key;
      if (entry.key == "model" && !models_given) {
        naming(entry.place, [&] {
          expand_models({entry.value});
          require_harmless(entry, file);
        });
        models.push_back(entry.value);
        places_.try_emplace(entry.value, entry.place);
      }
      if (entry.key == "model") continue;
      if (line.was_given(flag) && !has({"tag", "exclude", "fail-if"}, entry.key)) continue;
      naming(fmt::format("{}: {}", entry.place, entry.key), [&] {
        require_harmless(entry, file);
        std::ranges::find(options, flag, &Option::flag)->set(entry.value);
      });
      request_.access.known_hosts_only |= entry.key == "on";
      places_.try_emplace(flag, entry.place);
      // An exclusion may be about what the command line has replaced.
      exclusion_places_.resize(request_.exclusions.size(), is_narrowed ? "" : entry.place);
    }
    if (models.empty()) throw BadInput("{} names no model: add models = [\"resnet-18\"]", file);
  }

  Request& request_;
  Row exclusion_places_;
  std::map<std::string, std::string> places_;  // The key is the words that an error would use.
};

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
    Record wanted{{.runtime = {point.runtime, planned.runtime_version}, .requested = point}};
    const auto runtime_of_stage = [](const Stage& stage) { return stage.point.runtime; };
    if (is_pipeline(point))
      wanted.runtime = {join_distinct(transformed(point.stages, runtime_of_stage))};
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
      "revisits, gates, output checks, --energy and --pace add to that.\n",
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
