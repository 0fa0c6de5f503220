#include "plan/exclusion.hpp"

#include <algorithm>
#include <filesystem>

#include "base/error.hpp"
#include "base/text.hpp"
#include "networks/networks.hpp"
#include "runtimes/catalogue.hpp"

namespace infermeter {
namespace {

template <typename Values, typename T>
bool allows(const Values& values, const T& value) {
  return values.empty() || std::find(values.begin(), values.end(), value) != values.end();
}

template <typename Axis, typename Settings>
bool allows_each(const Axis& named, const Settings& settings) {
  return std::ranges::all_of(named, [&](const auto& axis) {
    return settings.contains(axis.first) && allows(axis.second, settings.at(axis.first));
  });
}

template <typename Axis>
void require_names(std::string_view noun, const Axis& named, const Axis& of_sweep) {
  std::vector<std::string> names;
  names.reserve(of_sweep.size());
  for (const auto& [name, values] : of_sweep) names.push_back(name);
  for (const auto& [name, values] : named) {
    if (has(names, name)) continue;
    throw BadInput("the sweep has no {} '{}'{}", noun, name, suggestion(name, names));
  }
}

std::string file_name(const std::string& model) { return std::filesystem::path(model).filename(); }

// The folders at the start of a path may be left out.
bool names_model(const std::string& pattern, const std::string& model) {
  return matches(pattern, model) || matches(pattern, file_name(model)) ||
         matches("*/" + pattern, model);
}

}  // namespace

Exclusion::Exclusion(const std::string& text) {
  for (const auto& [axis, value] : named_items(text)) {
    if (axis.empty()) throw BadInput("'{}' is not like model=alexnet,batch=9:16", text);
    add(axis, value);
  }
  std::ranges::sort(networks_);
}

void Exclusion::add(const std::string& axis, const std::string& value) {
  const std::vector<std::string> known{"model",    "runtime",    "device",     "precision",
                                       "batch",    "threads",    "sizes",      "signature",
                                       "dim.NAME", "shape.NAME", "option.KEY", "on"};
  const std::size_t dot = axis.find('.');
  const std::string kind = singular_axis(lower_case(axis.substr(0, dot)));
  const std::string named = dot == std::string::npos ? "" : axis.substr(dot + 1) + "=" + value;
  if (kind == "model" && contains(value, "*")) {
    model_patterns_.push_back(value);
  } else if (kind == "model") {
    const std::vector<std::string> built_in = networks::expand_name(value);
    networks_.insert(networks_.end(), built_in.begin(), built_in.end());
    if (built_in.empty()) model_patterns_.push_back(value);
  } else if (kind == "runtime") {
    axes_.runtimes.push_back({runtime_named(lower_case(value)).name});
  } else if (kind == "device") {
    axes_.add_devices(value);
  } else if (kind == "precision") {
    // A quantised file has its precision without being asked.
    if (has({"int8", "uint8", "mixed", "fp64"}, lower_case(value)))
      return axes_.precisions.push_back(lower_case(value));
    axes_.add_precisions(value);
  } else if (kind == "batch") {
    axes_.add_batches(value);
  } else if (kind == "threads") {
    axes_.add_threads(value);
  } else if (kind == "sizes") {
    axes_.add_sizes(value);
  } else if (kind == "signature") {
    axes_.add_signatures(value);
  } else if (kind == "on") {
    axes_.add_targets(value);
  } else if (kind == "dim" && !named.empty()) {
    axes_.add_dims(named);
  } else if (kind == "shape" && !named.empty()) {
    axes_.add_shapes(named);
  } else if (kind == "option" && !named.empty()) {
    axes_.add_options(named);
  } else {
    throw BadInput("there is no axis '{}'{}; the axes are {}", axis, suggestion(axis, known),
                   join(known));
  }
}

bool Exclusion::covers(const Point& point) const {
  const auto names_it = [&](const std::string& pattern) {
    return names_model(pattern, point.model);
  };
  const bool model = (model_patterns_.empty() && networks_.empty()) ||
                     std::ranges::binary_search(networks_, point.model) ||
                     std::ranges::any_of(model_patterns_, names_it);
  const bool runtime = axes_.runtimes.empty() ||
                       std::ranges::count(axes_.runtimes, point.runtime, &Axes::Runtime::name) > 0;
  return model && runtime && allows(axes_.devices, point.device) &&
         allows(axes_.precisions, point.precision) && allows(axes_.batches, point.batch) &&
         allows(axes_.threads, point.threads) && allows(axes_.targets, point.target) &&
         allows(axes_.sizes, point.sizes()) && allows(axes_.signatures, point.signature()) &&
         allows_each(axes_.dims, point.dims) && allows_each(axes_.shapes, point.shapes) &&
         allows_each(axes_.options, point.options);
}

void Exclusion::require_known(const std::vector<std::string>& models, const Axes& axes) const {
  for (const std::string& pattern : model_patterns_) {
    const auto is_named = [&](const std::string& model) { return names_model(pattern, model); };
    if (std::ranges::any_of(models, is_named)) continue;
    std::vector<std::string> names(models.size());
    std::ranges::transform(models, names.begin(), file_name);
    throw BadInput("the sweep has no model '{}'{}", pattern, suggestion(pattern, names));
  }
  const auto is_listed = [&](const std::string& model) {
    return std::ranges::binary_search(networks_, model);
  };
  if (!networks_.empty() && std::ranges::none_of(models, is_listed))
    throw BadInput("the sweep has no model '{}'", networks_.front());
  require_names("dimension", axes_.dims, axes.dims);
  require_names("option", axes_.options, axes.options);
  if (!axes.shapes.contains("")) require_names("shape", axes_.shapes, axes.shapes);
}

}  // namespace infermeter
