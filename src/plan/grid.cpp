#include "plan/grid.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/machine/target.hpp"
#include "base/text.hpp"
#include "networks/networks.hpp"
#include "plan/pipeline_file.hpp"
#include "plan/token_counts.hpp"
#include "prepare/generation/convention.hpp"
#include "prepare/inputs/input_shapes.hpp"
#include "runtimes/catalogue.hpp"

namespace infermeter {
namespace {

struct Names {
  Row inputs;
  Row optional_inputs;
  Row dims;

  void add(const Model& model) {
    const auto note = [](Row& names, const std::string& name) {
      if (!has(names, name)) names.push_back(name);
    };
    for (const Port& port : model.inputs()) note(inputs, port.name);
    for (const Port& port : model.optional_inputs()) optional_inputs.push_back(port.name);
    for (const std::string& name : size_names(model.inputs())) note(dims, name);
  }

  // The input that a flag's name means in this model, or "".
  std::string input_meant_by(const std::string& name) const {
    if (name.empty() && inputs.size() > 1) {
      throw BadInput("the model has several inputs, so name the one you mean: {}", join(inputs));
    }
    if (name.empty() && !inputs.empty()) return inputs.front();
    return has(inputs, name) || has(optional_inputs, name) ? name : "";
  }
};

template <typename Given>
void require_known(std::string_view flag, const Given& given, std::string_view noun,
                   const Row& known, const Row& unlisted = {}) {
  for (const auto& [name, values] : given) {
    if (has(known, name) || has(unlisted, name) || (name.empty() && !known.empty())) continue;
    throw BadInput("{}: there is no {} '{}'{}; the {}s are: {}", flag, noun, name,
                   suggestion(name, known), noun, known.empty() ? "none" : join(known));
  }
}

void require_within_limit(std::int64_t points) {
  if (points > most_points)
    throw BadInput("the grid has more than the limit of {} points", most_points);
}

// Replaces each point by one for every value.
void multiply(std::vector<Point>& points, const Axis& axis, const std::string& key,
              const Row& values) {
  if (values.empty()) return;
  std::vector<Point> product;
  for (const Point& point : points) {
    for (const std::string& value : values) axis.apply(product.emplace_back(point), key, value);
  }
  points = std::move(product);
}

// This upper bound is found before anything large is built.
std::int64_t points_per_model(const Axes& axes) {
  Shape lengths;
  for (const auto& [axis, by_key] : axes.values) {
    for (const auto& [key, values] : by_key) lengths.push_back(std::ssize(values));
  }
  return element_count(lengths);
}

std::vector<Point> on_each_runtime(const Point& base, const std::string& format, const Axes& axes,
                                   Row& notes) {
  Row runtimes = axes.of("runtime");
  const RuntimeDeclaration* suited = default_runtime_for(format);
  if (runtimes.empty() && suited != nullptr) runtimes.push_back(suited->name);
  if (runtimes.empty()) {
    notes.push_back(fmt::format("no runtime of this build reads {}", base.model));
    return {};
  }
  std::vector<Point> points{base};
  multiply(points, *find_axis("runtime"), "", runtimes);
  std::erase_if(points, [&](const Point& point) {
    const bool reads = has(runtime_named(point.runtime).formats, format);
    if (!reads) notes.push_back(fmt::format("{} does not read {}", point.runtime, base.model));
    return !reads;
  });
  return points;
}

// A runtime's own server runs no other runtime.
void suit_targets(std::vector<Point>& points, const std::string& format, const Axes& axes,
                  Row& notes) {
  for (Point& point : std::exchange(points, {})) {
    if (is_over_rpc(point.target)) {
      const RuntimeDeclaration& served = runtime_served_at(point.target);
      if (axes.by_key("runtime").empty() && has(served.formats, format))
        point.runtime = served.name;
      if (point.runtime != served.name) {
        const std::string note =
            fmt::format("{} cannot run {} on {}", point.target, point.model, point.runtime);
        if (!has(notes, note)) notes.push_back(note);
        continue;
      }
    }
    points.push_back(std::move(point));
  }
}

// An input's or a dimension's name applies only to the models that have it.
void apply_axes(std::vector<Point>& points, const Axes& axes, const Names& names) {
  for (const Axis& axis : all_axes()) {
    if (axis.name == "signature" || axis.name == "runtime") continue;
    for (const auto& [typed_key, values] : axes.by_key(axis.name)) {
      const std::string key = axis.name == "shape" ? names.input_meant_by(typed_key) : typed_key;
      if ((axis.name == "shape" && key.empty()) || (axis.name == "dim" && !has(names.dims, key)))
        continue;
      multiply(points, axis, key, values);
    }
  }
}

std::vector<Point> functions_of(const std::string& model, const Axes& axes) {
  std::vector<Point> functions{{.model = model, .seed = axes.seed, .choices = axes.sample_files}};
  multiply(functions, *find_axis("signature"), "", axes.of("signature"));
  return functions;
}

ModelSource model_of(const StagePlan& stage, Preparer& preparer) {
  return naming(stage.place,
                [&] { return preparer.source(functions_of(stage.model, stage.axes).at(0)); });
}

void take_inputs(Point& point, const std::map<std::string, std::string>& inputs,
                 const Names& names) {
  for (const auto& [name, value] : inputs) {
    if (const std::string input = names.input_meant_by(name); !input.empty())
      point.inputs.try_emplace(input, value);
  }
}

// A stage takes from its pipeline's point what it does not set itself, and can use.
Point point_of_stage(const StagePlan& stage, const Point& whole, Preparer& preparer) {
  const ModelSource source = model_of(stage, preparer);
  Axes own = stage.axes;
  if (!stage.has_seed) own.seed = whole.seed;
  if (own.of("runtime").empty() && !whole.runtime.empty() &&
      has(runtime_named(whole.runtime).formats, source.identity.format))
    own.add("runtime", whole.runtime);
  for (const char* axis : {"prompt", "generate"}) {
    if (const auto count = whole.choice(axis);
        count && own.of(axis).empty() && has_prompt_input(*source.model))
      own.add(axis, *count);
  }
  const Grid grid = naming(stage.place, [&] { return expand_grid({stage.model}, own, preparer); });
  if (grid.points.size() > 1)
    throw BadInput("{}: a stage takes one value for each key", stage.place);
  Point point = grid.points[0];
  if (point.runtime == whole.runtime) point.runtime_path = whole.runtime_path;
  point.target = whole.target;
  for (const Axis& axis : all_axes()) {
    const bool is_open = axis.scope < Axis::Scope::whole && axis.key_name.empty() &&
                         !has({"runtime", "prompt", "generate"}, axis.name) &&
                         own.of(axis.name).empty();
    if (const auto value = axis.value_in(whole); value && is_open) axis.apply(point, "", *value);
  }
  Names names;
  names.add(*source.model);
  take_inputs(point, whole.inputs, names);
  for (const auto& [name, shape] : whole.shapes) {
    if (const std::string input = names.input_meant_by(name); !input.empty())
      point.shapes.try_emplace(input, shape);
  }
  for (const auto& dim : whole.dims) {
    if (has(names.dims, dim.first)) point.dims.insert(dim);
  }
  return point;
}

// An option goes to the stages whose runtimes declare it, or to all if none does.
void share_options(Point& whole) {
  for (const auto& option : whole.options) {
    const auto declares = [&](const Stage& stage) {
      return std::ranges::any_of(
          runtime_named(stage.point.runtime).harmless_options,
          [&](const std::string& pattern) { return matches(pattern, option.first); });
    };
    const bool is_declared = std::ranges::any_of(whole.stages, declares);
    for (Stage& stage : whole.stages) {
      if (!is_declared || declares(stage)) stage.point.options.insert(option);
    }
  }
}

void take_stages_settings(Point& whole) {
  const Point& first = whole.stages.at(0).point;
  whole.runtime = first.runtime;
  whole.runtime_path = first.runtime_path;
  whole.device = first.device;
  whole.threads = first.threads;
  for (const auto& [name, calls, point] : whole.stages) {
    if (whole.device == "cpu") whole.device = point.device;
    whole.threads =
        whole.threads && point.threads ? std::max(whole.threads, point.threads) : std::nullopt;
  }
}

void add_pipeline(Grid& grid, const std::string& file, const Axes& axes, Names& in_any_model,
                  Preparer& preparer) {
  if (!axes.sample_files.empty() || !axes.of("signature").empty())
    throw BadInput(
        "{} is a pipeline, whose stages each have their own data, labels and signature in that "
        "file",
        file);
  const std::vector<StagePlan> stages = read_pipeline(file);
  for (const StagePlan& stage : stages) in_any_model.add(*model_of(stage, preparer).model);
  std::vector<Point> points{{.model = file, .inputs = axes.inputs, .seed = axes.seed}};
  for (const Axis& axis : all_axes()) {
    for (const auto& [key, values] : axes.by_key(axis.name)) multiply(points, axis, key, values);
  }
  for (Point& whole : points) {
    for (const StagePlan& stage : stages)
      whole.stages.push_back({stage.name, stage.calls, point_of_stage(stage, whole, preparer)});
    share_options(whole);
    const auto has_runtime = [&](const Stage& stage) {
      return stage.point.runtime == whole.runtime;
    };
    const auto generates = [](const Stage& stage) { return stage.point.generates(); };
    if ((whole.choice("prompt") || whole.choice("generate")) &&
        std::ranges::none_of(whole.stages, generates)) {
      grid.notes.push_back(fmt::format("no stage of {} takes a prompt", file));
    } else if (is_over_rpc(whole.target)) {
      grid.notes.push_back(fmt::format("{} cannot run the pipeline {}", whole.target, file));
    } else if (!whole.runtime.empty() && std::ranges::none_of(whole.stages, has_runtime)) {
      grid.notes.push_back(fmt::format("no stage of {} can take {}", file, whole.runtime));
    } else {
      take_stages_settings(grid.points.emplace_back(std::move(whole)));
    }
  }
}

void add_model(Grid& grid, const std::string& model, const Axes& axes, Names& in_any_model,
               Preparer& preparer) {
  for (Point& base : functions_of(model, axes)) {
    const ModelSource source = preparer.source(base);
    Names names;
    names.add(*source.model);
    in_any_model.add(*source.model);
    take_inputs(base, axes.inputs, names);
    std::vector<Point> points = on_each_runtime(base, source.identity.format, axes, grid.notes);
    apply_axes(points, axes, names);
    suit_targets(points, source.identity.format, axes, grid.notes);
    grid.points.insert(grid.points.end(), points.begin(), points.end());
  }
}

// A built-in network's names are plain, and it takes a while to make.
Axes matched_to_files(const Axes& axes, const Row& models, Preparer& preparer) {
  Names names;
  for (const std::string& model : models) {
    if (!networks::expand_name(model).empty()) continue;
    if (is_toml(model)) {
      for (const StagePlan& stage : read_pipeline(model))
        names.add(*model_of(stage, preparer).model);
      continue;
    }
    for (const Point& function : functions_of(model, axes))
      names.add(*preparer.source(function).model);
  }
  names.inputs.insert(names.inputs.end(), names.optional_inputs.begin(),
                      names.optional_inputs.end());
  return axes.matched_to(names.inputs, names.dims);
}

}  // namespace

Grid expand_grid(const std::vector<std::string>& models, const Axes& typed, Preparer& preparer) {
  if (typed.sample_files.contains("labels") && !typed.sample_files.contains("data"))
    throw BadInput("--labels needs --data, with the samples that they belong to");
  const Axes axes = matched_to_files(typed, models, preparer);
  require_within_limit(saturating_product(std::ssize(models), points_per_model(axes)));
  Grid grid;
  Names in_any_model;
  for (std::size_t model = 0; model < models.size(); ++model) {
    (is_toml(models[model]) ? add_pipeline : add_model)(grid, models[model], axes, in_any_model,
                                                        preparer);
    grid.model_of.resize(grid.points.size(), model);
  }
  require_known("--shape", axes.by_key("shape"), "input", in_any_model.inputs,
                in_any_model.optional_inputs);
  require_known("--input", axes.inputs, "input", in_any_model.inputs, in_any_model.optional_inputs);
  require_known("--dim", axes.by_key("dim"), "named dimension", in_any_model.dims);
  settle_token_counts(grid, preparer);
  if (grid.points.empty()) throw BadInput("nothing is left to measure: {}", join(grid.notes, "; "));
  return grid;
}

}  // namespace infermeter
