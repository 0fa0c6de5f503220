#include "base/digest.hpp"
#include "base/text.hpp"
#include "model/onnx/rewriting/rewriting.hpp"
#include "prepare/python_step.hpp"

namespace infermeter {
namespace {

// The install that runs models best may be a bare library, without the packages beside it.
std::filesystem::path packages_for_quantiser(const RuntimeDeclaration& runtime) {
  for (const std::filesystem::path& install : find_installs(runtime)) {
    std::filesystem::path folder = site_packages_of(install, runtime);
    if (is_directory(folder / "onnx") && is_directory(folder / "numpy")) return folder;
  }
  throw Failure("quantising needs {} and onnx in the active environment: `pip install` both",
                runtime.name);
}

}  // namespace

bool is_to_be_quantised(const Subject& subject) {
  return subject.point.asks_for_int8() && !contains(subject.loadable.precision, "int8");
}

void require_quantisable(const Subject& subject) {
  const std::string& own = subject.loadable.precision;
  if (subject.loadable.format != "onnx" || own != "fp32")
    throw BadInput("--precision int8 quantises an ONNX model in fp32, and this one is {} in {}",
                   subject.loadable.format, own);
  if (!subject.data)
    throw BadInput("--precision int8 needs --data, since real samples decide each tensor's range");
}

Artefact quantise(Subject& subject, const CompileSettings& settings) {
  require_quantisable(subject);
  const RuntimeDeclaration* runtime = default_runtime_for(subject.loadable.format);
  if (runtime == nullptr || runtime->quantiser.empty())
    throw Failure("no runtime of this build has a quantiser");
  const std::filesystem::path site_packages = packages_for_quantiser(*runtime);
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
