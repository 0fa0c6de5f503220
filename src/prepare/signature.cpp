#include "prepare/signature.hpp"

#include "base/machine/device_kind.hpp"
#include "model/tflite/rewriting/slicer.hpp"
#include "runtimes/catalogue.hpp"

namespace infermeter {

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
