#include "engine/old_model.hpp"

#include <algorithm>
#include <set>

#include "prepare/git/checkout.hpp"

namespace infermeter {
namespace {

git::Location located(const std::string& name) {
  return naming(name, [&] { return git::locate(name); });
}

// Returns the files of the model's kind that the old revision has, and the new side no longer has.
// A model that was trained again is too unlike its old self for git to call that a rename.
Row vanished_models(const git::Location& old, const std::string& new_model) {
  const auto files_at = [&](const std::string& commit) {
    return git::fields_of(old.repository.ask({"ls-tree", "-r", "-z", "--name-only", commit}));
  };
  const Row now = git::is_git_name(new_model)
                      ? files_at(located(new_model).commit.id)
                      : git::fields_of(old.repository.ask({"ls-files", "-z"}));
  const std::set<std::string> kept(now.begin(), now.end());
  const std::filesystem::path model = old.path;
  Row vanished = files_at(old.commit.id);
  std::erase_if(vanished, [&](const std::string& path) {
    return !model.has_extension() || !path.ends_with(model.extension().string()) ||
           kept.contains(path);
  });
  Row namesakes = vanished;
  std::erase_if(namesakes, [&](const std::filesystem::path& path) {
    return path.filename() != model.filename();
  });
  return namesakes.empty() ? vanished : namesakes;
}

}  // namespace

OldModel find_old_model(const Row& models) {
  if (models.size() < 2 || !git::is_git_name(models[0])) return {};
  const git::Location old = located(models[0]);
  const git::Repository& repository = old.repository;
  const auto is_same_file = [&](const std::string& name) {
    return git::is_git_name(name) ? located(name).in_work_tree() == old.in_work_tree()
                                  : repository.path_of(name) == old.path;
  };
  if (old.exists || !std::all_of(models.begin() + 1, models.end(), is_same_file)) return {};
  const std::string lack = fmt::format("{} has no {}", old.revision, old.path);
  if (!repository.ask({"ls-files", "--others", "--ignored", "--exclude-standard", "--", old.path})
           .empty())
    throw BadInput("{}, and no revision will, since git ignores it", lack);
  const Row vanished = vanished_models(old, models[1]);
  if (vanished.empty()) return {.why_new = lack};
  if (vanished.size() > 1)
    throw BadInput("{}. If it was renamed, name its old self, one of {}", lack, join(vanished));
  return {.renamed_from =
              fmt::format("git:{}:{}", old.revision, (repository.root() / vanished[0]).string())};
}

}  // namespace infermeter
