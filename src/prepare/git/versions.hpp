#pragma once

#include <filesystem>
#include <set>
#include <string>

#include "prepare/git/repository.hpp"

namespace infermeter::git {

// A file's versions in a range of commits, along their first parents.
class Versions {
 public:
  // The range is "A..B", which starts with the file as A has it, or "B" for all up to B. Throws
  // BadInput.
  Versions(const std::filesystem::path& file, const std::string& range);

  // Makes the commits that change these paths count too, as those of a model's weights do. Returns
  // whether any was new.
  bool watch(const Row& paths);

  // Returns each version as git:COMMIT:PATH, oldest first. It follows renames. Throws BadInput.
  Row names();

  bool is_shallow() const { return repository_.is_shallow(); }

 private:
  Row commits() const;
  std::optional<std::string> path_before(const std::string& commit, const std::string& path) const;

  Repository repository_;
  std::string path_;
  Row range_;   // These are the arguments of `git rev-list`.
  Row starts_;  // These commits come before those that change the file, the newest first.
  std::set<std::string> watched_;
};

}  // namespace infermeter::git
