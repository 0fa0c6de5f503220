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

// A commit that holds a model's files, and the last one up to it that changed them.
struct Origin {
  std::string revision;
  Commit last_change;
};

// A model's files at a commit, in a folder that lasts as long as any copy of this.
struct Checkout {
  Origin origin;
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
std::optional<Origin> origin_of(const std::vector<FileStamp>& files);

// Returns the commits along the first parents of the HEAD that the file lies under, oldest first.
// It returns none if they cannot all be known, as in a shallow clone, and throws nothing.
Row lineage_at(const std::filesystem::path& file);

}  // namespace infermeter::git
