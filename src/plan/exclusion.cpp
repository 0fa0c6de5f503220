#include "plan/exclusion.hpp"

#include <algorithm>
#include <filesystem>

#include "base/error.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"
#include "networks/networks.hpp"

namespace infermeter {
namespace {

void require_names(std::string_view noun, const std::map<std::string, Row>& named,
                   const std::map<std::string, Row>& of_sweep) {
  const Row names = transformed(of_sweep, [](const auto& entry) { return entry.first; });
  for (const auto& [name, values] : named) {
    if (has(names, name)) continue;
    throw BadInput("the sweep has no {} '{}'{}", noun, name, suggestion(name, names));
  }
}

// A quantised file has its precision without being asked.
bool is_a_files_precision(const std::string& name) {
  return contains(name, "int") || name.ends_with("bit_weights") || name == "mixed" ||
         name == "fp64";
}

std::string file_name(const std::string& model) { return std::filesystem::path(model).filename(); }

// The folders at the start of a path may be left out.
bool names_model(const std::string& pattern, const std::string& model) {
  return matches(pattern, model) || matches(pattern, file_name(model)) ||
         matches("*/" + pattern, model);
}

}  // namespace

Exclusion::Exclusion(const std::string& text) {
  Row models;
  for (const auto& [axis, value] : named_items(text)) {
    if (axis.empty()) throw BadInput("'{}' is not like model=alexnet,batch=9:16", text);
    singular_key(lower_case(axis)) == "model" ? models.push_back(value) : add(axis, value);
  }
  for (const std::string& model : networks::rejoin_lists(models)) add("model", model);
  std::ranges::sort(networks_);
}

void Exclusion::add(const std::string& axis, const std::string& value) {
  const std::size_t dot = axis.find('.');
  const std::string kind = singular_key(lower_case(axis.substr(0, dot)));
  const Axis* known = find_axis(kind);
  if (kind == "model" && contains(value, "*")) {
    model_patterns_.push_back(value);
  } else if (kind == "model") {
    const std::vector<std::string> built_in = networks::expand_name(value);
    networks_.insert(networks_.end(), built_in.begin(), built_in.end());
    if (built_in.empty()) model_patterns_.push_back(value);
  } else if (kind == "precision" && is_a_files_precision(lower_case(value))) {
    axes_.values[kind][""].push_back(lower_case(value));
  } else if (known != nullptr && known->key_name.empty()) {
    axes_.add(kind, value);
  } else if (known != nullptr && dot != std::string::npos) {
    axes_.add(kind, axis.substr(dot + 1) + "=" + value);
  } else {
    Row names{"model"};
    for (const Axis& each : all_axes())
      names.push_back(each.name + (each.key_name.empty() ? "" : "." + each.key_name));
    throw BadInput("there is no axis '{}'{}; the axes are {}", axis, suggestion(axis, names),
                   join(names));
  }
}

bool Exclusion::covers(const Point& point) const {
  const auto names_it = [&](const std::string& pattern) {
    return names_model(pattern, point.model);
  };
  const bool model = (model_patterns_.empty() && networks_.empty()) ||
                     std::ranges::binary_search(networks_, point.model) ||
                     std::ranges::any_of(model_patterns_, names_it);
  return model && std::ranges::all_of(axes_.values, [&](const auto& of_axis) {
           const Axis& axis = *find_axis(of_axis.first);
           return std::ranges::all_of(of_axis.second, [&](const auto& of_key) {
             const std::optional<std::string> value = axis.value_in(point, of_key.first);
             return value && has(of_key.second, *value);
           });
         });
}

void Exclusion::require_known(const std::vector<std::string>& models, const Axes& axes) const {
  for (const std::string& pattern : model_patterns_) {
    const auto is_named = [&](const std::string& model) { return names_model(pattern, model); };
    if (std::ranges::any_of(models, is_named)) continue;
    const Row names = transformed(models, file_name);
    throw BadInput("the sweep has no model '{}'{}", pattern, suggestion(pattern, names));
  }
  const auto is_listed = [&](const std::string& model) {
    return std::ranges::binary_search(networks_, model);
  };
  if (!networks_.empty() && std::ranges::none_of(models, is_listed))
    throw BadInput("the sweep has no model '{}'", networks_.front());
  require_names("dimension", axes_.by_key("dim"), axes.by_key("dim"));
  require_names("option", axes_.by_key("option"), axes.by_key("option"));
  if (!axes.by_key("shape").contains(""))
    require_names("shape", axes_.by_key("shape"), axes.by_key("shape"));
}

}  // namespace infermeter
