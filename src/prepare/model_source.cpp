#include "prepare/model_source.hpp"

#include <filesystem>

#include "base/error.hpp"
#include "base/text.hpp"
#include "networks/networks.hpp"
#include "networks/to_onnx.hpp"

namespace infermeter {
namespace {

namespace fs = std::filesystem;

void require_file(const std::string& argument) {
  std::error_code error;
  if (fs::symlink_status(argument, error).type() != fs::file_type::not_found) return;
  const std::string hint = suggestion(argument, networks::named_networks());
  if (hint.empty() && (contains(argument, "/") || contains(argument, "."))) {
    throw BadInput("cannot read {}: {}", argument, error.message());
  }
  throw BadInput(
      "'{}' is neither a file nor a built-in network{}; `infermeter networks` lists those",
      argument, hint);
}

}  // namespace

std::vector<std::string> expand_models(const std::vector<std::string>& arguments) {
  std::vector<std::string> models;
  for (const std::string& argument : arguments) {
    const std::vector<std::string> built_in = networks::expand_name(argument);
    models.insert(models.end(), built_in.begin(), built_in.end());
    if (!built_in.empty()) continue;
    require_file(argument);
    models.push_back(model_file_at(argument));
  }
  return models;
}

ModelSource open_model(const std::string& name, const std::optional<std::string>& signature) {
  if (!networks::expand_name(name).empty()) {
    if (signature)
      throw BadInput("--signature: {} has no signatures, as only TFLite files do", name);
    const networks::Blueprint blueprint = networks::blueprint_of(name);
    return {.model = networks::structure_of(blueprint),
            .identity = {.name = name,
                         .architecture = networks::architecture_of(name),
                         .format = "onnx"},
            .blueprint = blueprint,
            .loadable = {.format = "onnx"}};
  }
  const ModelFile file = read_model(name, signature);
  // Links stay unresolved: external data lies beside the name, as in a model hub's cache.
  const auto placed = [](const fs::path& path) {
    return (fs::canonical(fs::absolute(path).parent_path()) / path.filename()).string();
  };
  return {.model = file.model,
          .identity = {.name = fs::path(name).filename(),
                       .path = placed(name),
                       .format = file.format,
                       .digest = file.digest,
                       .size_bytes = file.size_bytes,
                       .signature = file.signature},
          .subnormal_weights = file.subnormal_weights,
          .stamps = file.stamps,
          .loadable = {{placed(file.path)},
                       {file.weights_path ? placed(*file.weights_path) : ""},
                       file.format},
          .warnings = file.warnings,
          .signatures = file.signatures};
}

}  // namespace infermeter
