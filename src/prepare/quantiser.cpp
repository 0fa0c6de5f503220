#include "base/digest.hpp"
#include "base/text.hpp"
#include "model/onnx/rewriting/rewriting.hpp"
#include "prepare/python_step.hpp"

namespace infermeter {

bool is_to_be_quantised(const Subject& subject) {
  const std::string& own = subject.loadable.precision;
  if (!subject.point.asks_for_int8() || contains(own, "int8")) return false;
  if (subject.loadable.format != "onnx" || own != "fp32")
    throw BadInput("--precision int8 quantises an ONNX model in fp32, and this one is {} in {}",
                   subject.loadable.format, own);
  if (!subject.data)
    throw BadInput("--precision int8 needs --data, since real samples decide each tensor's range");
  return true;
}

Artefact quantise(Subject& subject, const CompileSettings& settings) {
  const RuntimeDeclaration* runtime = default_runtime_for(subject.loadable.format);
  if (runtime == nullptr || runtime->quantiser.empty())
    throw Failure("no runtime of this build has a quantiser");
  const std::filesystem::path site_packages =
      site_packages_of(choose_install(*runtime, std::nullopt), *runtime);
  const std::filesystem::path script = runtime->module.parent_path() / runtime->quantiser;
  const DataPlan& data = subject.data.value();
  const std::string key = digest_of(
      {subject.model.digest, data.digest, wheels_in(site_packages), MappedFile(script).bytes()});
  std::optional<MemoryFile> whole;
  const auto request = [&]() -> Json {
    whole = onnx_format::as_one_file(subject.loadable.file.path);
    return {{"model", whole->path()}, {"calls", data.calls_file.path}};
  };
  return take_step({"quantising", script, site_packages,
                    cache_folder() / runtime->name / (key + ".onnx"), request},
                   settings, subject)
      .file;
}

}  // namespace infermeter
