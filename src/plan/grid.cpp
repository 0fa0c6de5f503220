#include "plan/grid.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/machine/target.hpp"
#include "base/text.hpp"
#include "networks/networks.hpp"
#include "prepare/input_shapes.hpp"
#include "runtimes/catalogue.hpp"

namespace infermeter {
namespace {

using Strings = std::vector<std::string>;

struct Names {
  Strings inputs;
  Strings optional_inputs;
  Strings dims;

  void add(const Model& model) {
    const auto note = [](Strings& names, const std::string& name) {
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
                   const Strings& known, const Strings& unlisted = {}) {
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
template <typename T, typename Set>
void multiply(std::vector<Point>& points, const std::vector<T>& values, Set set) {
  if (values.empty()) return;
  std::vector<Point> product;
  for (const Point& point : points) {
    for (const T& value : values) set(product.emplace_back(point), value);
  }
  points = std::move(product);
}

// An upper bound, found before anything large is built.
std::int64_t points_per_model(const Axes& axes) {
  Shape lengths{std::ssize(axes.runtimes), std::ssize(axes.devices),   std::ssize(axes.precisions),
                std::ssize(axes.batches),  std::ssize(axes.threads),   std::ssize(axes.targets),
                std::ssize(axes.sizes),    std::ssize(axes.signatures)};
  for (const auto& [name, values] : axes.shapes) lengths.push_back(std::ssize(values));
  for (const auto& [name, values] : axes.dims) lengths.push_back(std::ssize(values));
  for (const auto& [name, values] : axes.options) lengths.push_back(std::ssize(values));
  std::erase(lengths, 0);
  return element_count(lengths);
}

std::vector<Point> on_each_runtime(Point point, const std::string& format, const Axes& axes,
                                   Strings& notes) {
  std::vector<Axes::Runtime> runtimes = axes.runtimes;
  const RuntimeDeclaration* suited = default_runtime_for(format);
  if (runtimes.empty() && suited != nullptr) runtimes.push_back({suited->name});
  if (runtimes.empty())
    notes.push_back(fmt::format("no runtime of this build reads {}", point.model));
  std::vector<Point> points;
  for (const auto& [name, path] : runtimes) {
    if (!has(runtime_named(name).formats, format)) {
      notes.push_back(fmt::format("{} does not read {}", name, point.model));
      continue;
    }
    point.runtime = name;
    point.runtime_path = path;
    points.push_back(point);
  }
  return points;
}

// A runtime's own server runs no other runtime.
void suit_targets(std::vector<Point>& points, const std::string& format, const Axes& axes,
                  Strings& notes) {
  for (Point& point : std::exchange(points, {})) {
    if (is_over_rpc(point.target)) {
      const RuntimeDeclaration& served = runtime_served_at(point.target);
      if (axes.runtimes.empty() && has(served.formats, format)) point.runtime = served.name;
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

void apply_axes(std::vector<Point>& points, const Axes& axes, const Names& names) {
  multiply(points, axes.devices, [](Point& point, const auto& value) { point.device = value; });
  multiply(points, axes.precisions,
           [](Point& point, const auto& value) { point.precision = value; });
  multiply(points, axes.batches, [](Point& point, auto value) { point.batch = value; });
  multiply(points, axes.threads, [](Point& point, auto value) { point.threads = value; });
  for (const auto& axis : axes.shapes) {
    const std::string input = names.input_meant_by(axis.first);
    if (input.empty()) continue;
    multiply(points, axis.second,
             [&](Point& point, const Shape& value) { point.shapes[input] = value; });
  }
  for (const auto& axis : axes.dims) {
    if (!has(names.dims, axis.first)) continue;
    multiply(points, axis.second,
             [&](Point& point, auto value) { point.dims[axis.first] = value; });
  }
  multiply(points, axes.sizes,
           [](Point& point, const auto& value) { point.choices["sizes"] = value; });
  for (const auto& axis : axes.options) {
    multiply(points, axis.second,
             [&](Point& point, const auto& value) { point.options[axis.first] = value; });
  }
  multiply(points, axes.targets, [](Point& point, const auto& value) { point.target = value; });
}

std::vector<Point> functions_of(const std::string& model, const Axes& axes) {
  std::vector<Point> functions{{.model = model, .seed = axes.seed}};
  multiply(functions, axes.signatures,
           [](Point& point, const auto& value) { point.choices["signature"] = value; });
  return functions;
}

// A built-in network's names are plain, and it takes a while to make.
Axes matched_to_files(const Axes& axes, const Strings& models, Preparer& preparer) {
  Names names;
  for (const std::string& model : models) {
    if (!networks::expand_name(model).empty()) continue;
    for (const Point& function : functions_of(model, axes))
      names.add(*preparer.source(function).model);
  }
  names.inputs.insert(names.inputs.end(), names.optional_inputs.begin(),
                      names.optional_inputs.end());
  return axes.matched_to(names.inputs, names.dims);
}

}  // namespace

Grid expand_grid(const std::vector<std::string>& models, const Axes& typed, Preparer& preparer) {
  const Axes axes = matched_to_files(typed, models, preparer);
  require_within_limit(saturating_product(std::ssize(models), points_per_model(axes)));
  Grid grid;
  Names in_any_model;
  for (std::size_t model = 0; model < models.size(); ++model) {
    for (Point& base : functions_of(models[model], axes)) {
      const ModelSource source = preparer.source(base);
      Names names;
      names.add(*source.model);
      in_any_model.add(*source.model);

      for (const auto& [name, value] : axes.inputs) {
        if (const std::string input = names.input_meant_by(name); !input.empty())
          base.inputs[input] = value;
      }
      std::vector<Point> points = on_each_runtime(base, source.identity.format, axes, grid.notes);
      apply_axes(points, axes, names);
      suit_targets(points, source.identity.format, axes, grid.notes);
      grid.points.insert(grid.points.end(), points.begin(), points.end());
    }
    grid.model_of.resize(grid.points.size(), model);
  }
  require_known("--shape", axes.shapes, "input", in_any_model.inputs, in_any_model.optional_inputs);
  require_known("--input", axes.inputs, "input", in_any_model.inputs, in_any_model.optional_inputs);
  require_known("--dim", axes.dims, "named dimension", in_any_model.dims);
  if (grid.points.empty()) throw BadInput("nothing is left to measure: {}", join(grid.notes, "; "));
  return grid;
}

}  // namespace infermeter
