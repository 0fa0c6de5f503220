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

// Links stay unresolved: external data lies beside the name, as in a model hub's cache.
std::string placed(const fs::path& path) {
  return fs::weakly_canonical(fs::absolute(path).parent_path()) / path.filename();
}

ModelSource open_file(const std::string& name, const std::optional<std::string>& signature) {
  const ModelFile file = read_model(name, signature);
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

ModelSource open_from_git(const std::string& name, const std::optional<std::string>& signature) {
  const git::Checkout checkout = git::check_out(name);
  try {
    ModelSource source = open_file(checkout.file, signature);
    source.identity.path = placed(checkout.in_work_tree);
    set_origin(source.identity, checkout.origin);
    source.checkout = checkout;
    return source;
  } catch (const BadInput& error) {
    // The temporary folder means nothing to the user.
    std::string message = error.what();
    const std::string folder = checkout.folder->path() / "";
    for (auto at = message.find(folder); at != std::string::npos; at = message.find(folder))
      message.erase(at, folder.size());
    throw BadInput("{}: {}", name, message);
  }
}

}  // namespace

void set_origin(ModelIdentity& model, const git::Origin& origin) {
  model.revision = origin.revision;
  model.last_change = origin.last_change;
}

bool is_toml(const std::string& name) { return lower_case(name).ends_with(".toml"); }

void require_no_pipeline(const std::string& name) {
  if (is_toml(name)) throw BadInput("{} is a pipeline or a plan: here, name one model in it", name);
}

std::vector<std::string> expand_models(const std::vector<std::string>& arguments) {
  std::vector<std::string> models;
  for (const std::string& argument : arguments) {
    const std::vector<std::string> built_in = networks::expand_name(argument);
    models.insert(models.end(), built_in.begin(), built_in.end());
    if (!built_in.empty()) continue;
    if (git::is_git_name(argument)) {
      models.push_back(argument);
      continue;
    }
    require_file(argument);
    models.push_back(model_file_at(argument));
  }
  return models;
}

ModelSource open_model(const std::string& name, const std::optional<std::string>& signature) {
  if (!networks::expand_name(name).empty()) {
    if (signature)
      throw BadInput("--signature: {} has no signatures, as only TFLite and ExecuTorch files do",
                     name);
    networks::Blueprint blueprint = networks::blueprint_of(name);
    const std::shared_ptr<const Model> model = networks::structure_of(blueprint);
    return {.model = model,
            .identity = {.name = name,
                         .architecture = networks::architecture_of(name),
                         .format = "onnx"},
            .blueprint = std::move(blueprint),
            .loadable = {.format = "onnx"}};
  }
  require_no_pipeline(name);
  if (git::is_git_name(name)) return open_from_git(name, signature);
  ModelSource source = open_file(name, signature);
  if (const auto origin = git::origin_of(source.stamps)) set_origin(source.identity, *origin);
  return source;
}

}  // namespace infermeter
