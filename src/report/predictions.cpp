#include "report/predictions.hpp"

#include <algorithm>

#include "base/lists.hpp"
#include "base/units.hpp"

namespace infermeter {
namespace {

using predict::Prediction;

constexpr std::size_t most_predicted_layers = 10;
constexpr double least_useful_tau = 0.5;
constexpr double least_calm_share = 0.9;

std::string learned_setting(const predict::Predictor& predictor) {
  predict::Settings settings = predictor.settings;
  Row parts;
  for (const char* name : {"runtime", "runtime_version", "device", "precision", "cpu"}) {
    if (auto found = settings.extract(name)) parts.push_back(found.mapped());
  }
  for (const char* name : {"threads", "batch", "sizes", "options", "table", "column", "unit"}) {
    if (settings.contains(name)) parts.push_back(fmt::format("{} {}", name, settings[name]));
  }
  return one_line(join(parts));
}

std::string shapes_of(const Prediction& prediction) {
  return join(transformed(prediction.inputs,
                          [](const TensorSpec& input) { return format_shape(input.shape); }));
}

std::string largest_layers(const Prediction& prediction, Markup markup) {
  std::vector<predict::PredictedLayer> layers = prediction.layers;
  std::ranges::stable_sort(layers, std::greater(), &predict::PredictedLayer::ms);
  layers.resize(std::min(layers.size(), most_predicted_layers));
  std::vector<Row> rows{{"layer", "operator", "nodes", "predicted", "share"}};
  for (const auto& [name, op, nodes, ms] : layers)
    rows.push_back({name, op, std::to_string(nodes.size()), format_ms(ms),
                    format_percent(ms / prediction.ms)});
  return format_captioned(
      fmt::format("The largest {} of its {} layers", layers.size(), prediction.layers.size()), rows,
      "nlrrr", markup);
}

}  // namespace

std::string format_predictor(const predict::Predictor& predictor, Markup markup) {
  const predict::HeldOut& held_out = predictor.held_out;
  const auto tau = [](std::optional<double> value) {
    return value ? fmt::format("{:.3f}", *value) : "-";
  };
  return format_captioned(
      fmt::format("Learned {} networks: {}", held_out.networks, learned_setting(predictor)),
      {{"on networks held out", "mean error", "median error", "within 10%", "Kendall's τ"},
       {"this predictor", format_percent(held_out.mean_error),
        format_percent(held_out.median_error), format_percent(held_out.within_10_percent),
        tau(held_out.tau)},
       {"a fit to MACs", format_percent(held_out.mean_error_of_macs), "-", "-",
        tau(held_out.tau_of_macs)}},
      "lrrrr", markup);
}

Json json_of(const predict::Predictor& predictor) {
  return {{"settings", predictor.settings},
          {"learned_at", predictor.learned_at},
          {"held_out", predictor.held_out},
          {"calm_share", predictor.calibration.calm_share}};
}

std::string format_predictions(const std::vector<Prediction>& predictions,
                               const predict::Predictor& predictor, Markup markup) {
  std::vector<Row> rows{{"model", "inputs", "predicted", "90% interval", "not learned"}};
  for (const Prediction& each : predictions) {
    Row unknown = each.unknown_ops;
    unknown.insert(unknown.end(), each.unknown_sizes.begin(), each.unknown_sizes.end());
    rows.push_back({each.model, shapes_of(each), format_ms(each.ms),
                    fmt::format("{} to {}", format_ms(each.low_ms), format_ms(each.high_ms)),
                    join(unknown, "; ")});
  }
  std::string text = format_captioned("Predicted, not measured: " + learned_setting(predictor),
                                      rows, "nlrrl", markup);
  if (predictions.size() == 1 && !predictions[0].layers.empty())
    text += "\n" + largest_layers(predictions[0], markup);
  return text;
}

Json json_of(const Prediction& prediction) {
  Json json{{"model", {{"name", prediction.model}, {"architecture", prediction.architecture}}},
            {"inputs", Json::array()},
            {"ms", prediction.ms},
            {"low_ms", prediction.low_ms},
            {"high_ms", prediction.high_ms},
            {"unknown_ops", prediction.unknown_ops},
            {"unknown_sizes", prediction.unknown_sizes}};
  for (const TensorSpec& input : prediction.inputs)
    json["inputs"].push_back(
        {{"name", input.name}, {"dtype", input.dtype}, {"shape", input.shape}});
  Json& layers = json["layers"] = Json::array();
  for (const auto& [name, op, nodes, ms] : prediction.layers) {
    // Lists of pairs would each be built and then copied, which a whole search space notices.
    Json& layer = layers.emplace_back();
    layer["op"] = op;
    layer["nodes"] = nodes;
    layer["ms"] = ms;
  }
  return json;
}

std::string format_weakness(const predict::Predictor& predictor) {
  std::string text;
  if (const double tau = predictor.held_out.tau.value_or(0); tau < least_useful_tau) {
    text += fmt::format(
        "warning: the predictor ranks networks hardly better than chance (τ {:.2f}). {}\n", tau,
        predictor.space ? "Check that its table's rows name the right models."
                        : "Learn it again on an idle machine.");
  }
  if (const double share = predictor.calibration.calm_share; share < least_calm_share) {
    text += fmt::format(
        "warning: the machine was disturbed while it was learned. Predictions are for its usual "
        "speed, and their intervals reach down to its calmest, at which calls took {} less.\n",
        format_percent(1 - share));
  }
  return text;
}

std::string format_unknowns(const std::vector<Prediction>& predictions) {
  std::map<std::string, Row> models;
  for (const Prediction& each : predictions) {
    for (const Row* names : {&each.unknown_ops, &each.unknown_sizes}) {
      for (const std::string& name : *names) models[name].push_back(each.model);
    }
  }
  std::string text;
  for (const auto& [name, own] : models) {
    text +=
        one_line(fmt::format(
            "warning: {}{}: the predictor has not learned this, so the interval is wider, and may "
            "still miss: {}",
            own[0], own.size() > 1 ? fmt::format(" and {} more", own.size() - 1) : "", name)) +
        '\n';
  }
  return text;
}

}  // namespace infermeter
