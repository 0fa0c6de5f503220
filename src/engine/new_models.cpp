#include "engine/new_models.hpp"

#include <algorithm>

#include "prepare/git/checkout.hpp"

namespace infermeter {

std::optional<std::string> why_model_is_new(const Row& models) {
  if (models.size() < 2 || !git::is_git_name(models[0])) return std::nullopt;
  const auto located = [](const std::string& name) {
    return naming(name, [&] { return git::locate(name); });
  };
  const git::Location old = located(models[0]);
  const auto is_same_file = [&](const std::string& name) {
    if (git::is_git_name(name)) return located(name).in_work_tree() == old.in_work_tree();
    // A file in a submodule, or behind a link to a folder, is in none of this repository's commits.
    return old.repository.path_of(name) == old.path &&
           git::Repository(absolute(std::filesystem::path(name)).parent_path()).root() ==
               old.repository.root();
  };
  if (old.exists || !std::all_of(models.begin() + 1, models.end(), is_same_file))
    return std::nullopt;
  return fmt::format("{} has no {}", old.revision, old.path);
}

}  // namespace infermeter
