#include "record/layers.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "record/layer_diff.hpp"

namespace infermeter {

INFERMETER_DEFINE_JSON(LayerPass, isolated, launches, event_cost_us, profiler_slowdown)
INFERMETER_DEFINE_JSON(Roofs, gmac_per_s, int8_gmac_per_s, cache_gb_per_s, memory_gb_per_s,
                       kernel_us)
INFERMETER_DEFINE_JSON(LayerDifference, name, op, kind, module, nodes, baseline_nodes, kernels,
                       baseline_kernels, ms, baseline_ms, delta_ms, ci_low, ci_high, verdict,
                       precision, baseline_precision, macs, baseline_macs)
INFERMETER_DEFINE_JSON(LayerGroup, name, ms, share, layers)

// A store may hold millions of these, so a field that does not apply is left out.
#define ALWAYS                                                                                   \
  name, op, nodes, device, ms, ci_low, ci_high, share, macs, bytes, gmac_per_s, kind, precision, \
      module, bound, of_roof
#define SOMETIMES \
  other_ops, kernels, error, first_run_ms, best, best_is_clear, file, usb, samples_ns, within, runs

void to_json(Json& json, const UsbTraffic& value) {
  json = {{"first", value.first}, {"later", value.later}, {"later_calls", value.later_calls}};
  INFERMETER_WRITE_IF_SET(samples)
}

void from_json(const Json& json, UsbTraffic& value) {
  value = {json.at("first"), json.at("later"), json.at("later_calls")};
  INFERMETER_READ_FIELD(samples)
}

void to_json(Json& json, const Layer& value) {
  INFERMETER_WRITE_FIELDS(ALWAYS)
  INFERMETER_WRITE_SET_FIELDS(SOMETIMES)
}

void from_json(const Json& json, Layer& value) { INFERMETER_READ_FIELDS(ALWAYS, SOMETIMES); }

int parse_grouping(const std::string& text) {
  constexpr int deepest = 100;
  const Row parts = split(lower_case(text), ':');
  if (parts == Row{"module"}) return 0;
  const std::int64_t depth = parts.size() == 2 ? parse_integer(parts[1]).value_or(0) : 0;
  if (parts[0] != "module" || depth < 1 || depth > deepest)
    throw BadInput("'{}' is not module, or module:DEPTH with a depth from 1 to {}", text, deepest);
  return static_cast<int>(depth);
}

int depth_of_groups(const std::vector<Layer>& layers, int given) {
  constexpr double nearly_all = 0.9;
  if (given > 0) return given;
  double whole = 0;
  std::size_t deepest = 1;
  for (const Layer& layer : layers) {
    if (!layer.module) continue;
    whole += layer.ms.value_or(0);
    deepest = std::max(deepest, split(*layer.module, '/').size());
  }
  const auto has_nearly_all = [&](const LayerGroup& group) {
    return !group.name.starts_with('(') && group.ms > nearly_all * whole;
  };
  for (int depth = 1; depth <= static_cast<int>(deepest); ++depth) {
    if (std::ranges::none_of(groups_of(layers, depth), has_nearly_all)) return depth;
  }
  return 1;
}

std::string group_name(const std::optional<std::string>& module, const std::string& kind,
                       int depth) {
  if (!module) return kind == "conversion" ? "(inserted)" : "(no module)";
  Row parts = split(*module, '/');
  parts.resize(std::min<std::size_t>(parts.size(), depth));
  return join(parts, "/");
}

std::vector<LayerGroup> groups_of(const std::vector<Layer>& layers, int depth) {
  std::vector<LayerGroup> groups;
  for (const Layer& layer : layers) {
    if (!layer.ms) continue;
    const std::string name = group_name(layer.module, layer.kind, depth);
    auto group = std::ranges::find(groups, name, &LayerGroup::name);
    if (group == groups.end()) group = groups.insert(group, {name});
    ++group->layers;
    group->ms += *layer.ms;
    if (layer.share) group->share = group->share.value_or(0) + *layer.share;
  }
  return groups;
}

void put_under(const std::string& stage, std::string& own_name) {
  own_name.insert(0, own_name.starts_with('/') ? stage : stage + "/");
}

Layer within_frame(Layer layer, const std::string& stage, int calls, std::int64_t samples) {
  put_under(stage, layer.name);
  for (std::string& node : layer.nodes) put_under(stage, node);
  for (std::string& kernel : layer.kernels) put_under(stage, kernel);
  if (layer.within) put_under(stage, *layer.within);
  layer.module = stage + (layer.module ? "/" + *layer.module : "");
  for (std::optional<double>* ms : {&layer.ms, &layer.ci_low, &layer.ci_high}) {
    if (*ms) **ms *= calls;
  }
  if (layer.macs) *layer.macs *= calls * samples;
  if (layer.bytes) *layer.bytes *= calls;
  return layer;
}

std::optional<double> total_ms(const std::vector<Layer>& layers) {
  double total = 0;
  for (const Layer& layer : layers) {
    if (!layer.ms) return std::nullopt;
    total += *layer.ms;
  }
  return total;
}

}  // namespace infermeter
