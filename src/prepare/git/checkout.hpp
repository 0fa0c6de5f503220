#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/system/files.hpp"
#include "prepare/git/repository.hpp"

// Models that are named as git:REV:PATH. Every function throws BadInput.
namespace infermeter::git {

bool is_git_name(const std::string& model);

// What such a name points to.
struct Location {
  Repository repository;
  std::string revision;  // This is as it was typed.
  Commit commit;
  std::string path;
  bool exists = false;

  std::filesystem::path in_work_tree() const { return repository.root() / path; }
};

Location locate(const std::string& name);

// A model's files at a commit, in a folder that lasts as long as any copy of this.
struct Checkout {
  Commit commit;
  std::filesystem::path file;
  std::filesystem::path in_work_tree;
  Row paths;  // The model rests on these paths of the repository.
  std::shared_ptr<const TemporaryFolder> folder;
};

// Git has the model, but cannot give its contents here.
class Unfetched : public BadInput {
 public:
  using BadInput::BadInput;
};

Checkout check_out(const std::string& name);

// Returns the work tree's commit, if that has these files just as they are. It throws nothing, and
// runs none of the repository's filters, since the repository may come from anyone.
std::optional<Commit> commit_with(const std::vector<FileStamp>& files);

}  // namespace infermeter::git
