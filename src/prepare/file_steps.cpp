#include "prepare/file_steps.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "model/onnx/rewriting.hpp"
#include "runtimes/catalogue.hpp"

namespace infermeter {
namespace {

std::vector<std::size_t> open_axes_of(const Port& port) {
  std::vector<std::size_t> axes;
  for (std::size_t axis = 0; port.dimensions && axis < port.dimensions->size(); ++axis) {
    if (!(*port.dimensions)[axis].size) axes.push_back(axis);
  }
  return axes;
}

}  // namespace

void find_open_axes(Subject& subject, const Model& model) {
  const auto has_open_length = [](const Port& input) {
    const std::vector<std::size_t> axes = open_axes_of(input);
    return !axes.empty() && axes.back() > 0;
  };
  // Only given inputs have padding.
  if (subject.point.inputs.empty() || std::ranges::none_of(model.inputs(), has_open_length)) return;
  for (const Port& output : model.analyse(model.inputs(), {}).outputs) {
    const auto plan = std::ranges::find(subject.outputs, output.name, &OutputPlan::name);
    if (plan != subject.outputs.end() && output.dimensions) plan->open_axes = open_axes_of(output);
  }
}

void drop_replaced_defaults(Subject& subject, const Model& model, const ResolvedModel& resolved) {
  Loadable& loadable = subject.loadable;
  if (loadable.format != "onnx" || resolved.inputs.size() == model.inputs().size()) return;
  try {
    loadable.file =
        Artefact::of(onnx_format::without_defaults(loadable.file.path, resolved.inputs));
  } catch (const Failure& failure) {
    subject.error = one_line(failure.what());
  }
}

// Another machine gets the files themselves.
void follow_data_links(Subject& subject, const ModelSource& source) {
  Loadable& loadable = subject.loadable;
  if (subject.error || subject.board || loadable.format != "onnx" || loadable.file.in_memory ||
      source.stamps.size() < 2 || !runtime_named(subject.point.runtime).refuses_links)
    return;
  const std::filesystem::path model = loadable.file.path;
  const auto leads_outside = [&](const FileStamp& file) {
    const std::filesystem::path real = weakly_canonical(file.path);
    return real != weakly_canonical(model) &&
           *real.lexically_relative(model.parent_path()).begin() == "..";
  };
  if (std::ranges::none_of(source.stamps, leads_outside)) return;
  loadable.file = Artefact::of(onnx_format::with_links_followed(model));
  loadable.weights = {model.root_path()};
}

}  // namespace infermeter
