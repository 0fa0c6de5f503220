#include "predict/predicting.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/system/cores.hpp"
#include "networks/networks.hpp"
#include "plan/grid.hpp"
#include "runtimes/catalogue.hpp"

namespace infermeter::predict {
namespace {

constexpr std::size_t cells_at_a_time = 512;

// Returns the prefix of a NAS-Bench-201 network's name, and "" for any other model.
std::string space_of(const std::string& model) {
  const bool is_cell = !networks::expand_name(model).empty() && networks::architecture_of(model);
  return is_cell ? model.substr(0, model.find(':')) : "";
}

// A table may name a runtime that is none of ours, or none at all.
void require_format_of_runtime(const Settings& settings, const std::string& format) {
  const std::string name =
      settings.contains("runtime") ? split(settings.at("runtime"), ' ').at(0) : "";
  for (const RuntimeDeclaration& runtime : declared_runtimes()) {
    if (runtime.name == name && !has(runtime.formats, format))
      throw BadInput("the predictor is for {}, which does not read the format {}", name, format);
  }
}

// The networks of one space have the same inputs, so one of them stands for all in the grid.
std::vector<Point> points_to_predict(const Row& models, const Axes& axes, Preparer& preparer) {
  Row distinct;
  std::map<std::string, std::size_t> by_space;
  std::vector<std::size_t> standing_for;
  for (const std::string& model : models) {
    require_no_pipeline(model);
    const std::string space = space_of(model);
    const auto [known, is_new] =
        by_space.try_emplace(space.empty() ? "file " + model : space, distinct.size());
    if (is_new) distinct.push_back(model);
    standing_for.push_back(known->second);
  }
  const Grid grid = expand_grid(distinct, axes, preparer);
  if (!grid.notes.empty()) throw BadInput("{}", grid.notes[0]);
  std::vector<Point> points;
  for (std::size_t i = 0; i < models.size(); ++i) {
    const auto [first, last] =
        std::equal_range(grid.model_of.begin(), grid.model_of.end(), standing_for[i]);
    if (std::ssize(points) + (last - first) > most_points)
      throw BadInput("the grid has more than the limit of {} points", most_points);
    for (auto at = first; at != last; ++at)
      points.emplace_back(grid.points[at - grid.model_of.begin()]).model = models[i];
  }
  return points;
}

}  // namespace

OpenPredictor::OpenPredictor(const std::filesystem::path& file)
    : stamp_(MappedFile(absolute(file)).stamp()), predictor_(load_predictor(file)) {
  if (predictor_.kernels) estimator_.emplace(*predictor_.kernels);
}

bool OpenPredictor::still_is(const std::filesystem::path& file) const {
  return stamp_.path == absolute(file) && stamp_.still_holds();
}

Prediction OpenPredictor::predict(const Point& point, Preparer& preparer) const {
  if (const std::optional<Member> cell =
          predictor_.space ? cell_member(point.model) : std::nullopt) {
    if (point.batch || !point.shapes.empty() || !point.dims.empty() || !point.inputs.empty())
      throw BadInput("it is predicted at the one size of the table's rows, so give it none");
    Prediction prediction = predictor_.space->estimate(*cell).with_interval(predictor_.calibration);
    prediction.model = point.model;
    prediction.architecture = networks::architecture_of(point.model);
    return prediction;
  }
  const ModelSource source = preparer.source(point);
  require_format_of_runtime(predictor_.settings, source.identity.format);
  // A built-in network is made for its batch, unless the sizes were asked to stay open.
  const auto sizes = predictor_.settings.find("sizes");
  const bool keeps_open =
      sizes == predictor_.settings.end() ? !source.blueprint : sizes->second == "open";
  const Network network = network_of(source, point, estimator_ && keeps_open);
  Estimate estimate = estimator_ ? estimator_->estimate(network)
                                 : predictor_.space.value().estimate(member_of(network));
  for (const std::string& flag : network.guesses)
    estimate.doubt_size(fmt::format("a guessed input, which {} settles", flag), 0, 1);
  Prediction prediction = std::move(estimate).with_interval(predictor_.calibration);
  prediction.model = source.identity.name;
  prediction.architecture = source.identity.architecture;
  prediction.batch = network.batch;
  prediction.inputs = network.inputs;
  return prediction;
}

void OpenPredictor::predict(const Row& models, const Axes& axes,
                            const std::function<void(std::vector<Prediction>)>& take) const {
  Preparer preparer;
  const std::vector<Point> points = points_to_predict(expand_models(models), axes, preparer);
  const auto predict_at = [&](std::size_t i) {
    return naming(points[i].model, [&] { return predict(points[i], preparer); });
  };
  // Whatever may be refused comes first: each file, and one network of each space at each size.
  std::map<std::size_t, Prediction> early;
  std::map<std::string, std::string> first_of_space;
  for (std::size_t i = 0; i < points.size(); ++i) {
    const std::string space = space_of(points[i].model);
    if (space.empty() ||
        first_of_space.try_emplace(space, points[i].model).first->second == points[i].model)
      early[i] = predict_at(i);
  }
  for (std::size_t first = 0; first < points.size(); first += cells_at_a_time) {
    std::vector<Prediction> some(std::min(cells_at_a_time, points.size() - first));
    for_each_index(some.size(), some.size() > 1, [&](std::size_t i) {
      const auto known = early.find(first + i);
      some[i] = known != early.end() ? std::move(known->second) : predict_at(first + i);
    });
    take(std::move(some));
  }
}

}  // namespace infermeter::predict
