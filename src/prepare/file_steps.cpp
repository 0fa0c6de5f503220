#include <algorithm>

#include "base/error.hpp"
#include "base/machine/device_kind.hpp"
#include "base/text.hpp"
#include "model/onnx/rewriting/rewriting.hpp"
#include "model/tflite/rewriting/writer.hpp"
#include "prepare/steps.hpp"
#include "runtimes/catalogue.hpp"

namespace infermeter {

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

void isolate_signature(Subject& subject) {
  Loadable& loadable = subject.loadable;
  const RuntimeDeclaration* chooser = default_runtime_for(loadable.format);
  const bool chooses = chooser != nullptr && chooser->name == subject.point.runtime &&
                       !kind_of_device(subject.point.device).is_on_usb;
  if (!subject.model.signature || chooses) return;
  if (auto alone = tflite_format::signature_alone(loadable.file.path, *subject.model.signature))
    loadable.file = Artefact::of(std::move(*alone));
}

}  // namespace infermeter
