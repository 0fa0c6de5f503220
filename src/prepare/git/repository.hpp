#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "base/text.hpp"
#include "record/job.hpp"

namespace infermeter::git {

// A file, a link or a folder of a commit.
struct Entry {
  enum class Kind { file, link, folder, submodule } kind = Kind::file;
  std::string object;
  std::int64_t size = 0;
  std::string path;
};

// Reads a repository through the `git` command, and never uses its index. Paths are relative to its
// root. Every method throws BadInput.
class Repository {
 public:
  // A repository's settings can name commands for git to fetch with. One that merely holds a model
  // may come from anyone, and so is opened `offline`.
  enum class Reach { online, offline };
  // Opens the repository that the folder lies in, or would lie in.
  explicit Repository(const std::filesystem::path& folder, Reach reach = Reach::online);

  const std::filesystem::path& root() const { return root_; }
  // Returns nothing for a place outside the repository. A link within it stays a part of the path,
  // since another commit may point it elsewhere.
  std::optional<std::string> path_of(const std::filesystem::path& place) const;

  Commit commit_named(const std::string& revision) const;
  // Returns the last commit up to this one, along the first parents, that changed any of the paths.
  Commit last_change(const std::string& commit, const Row& paths) const;
  bool is_shallow() const;
  std::optional<Entry> entry_at(const std::string& commit, const std::string& path) const;
  // Follows the commit's own links, to files and to folders. `visited` gets each path on the way.
  std::optional<Entry> resolve(const std::string& commit, std::filesystem::path path,
                               Row* visited = nullptr) const;
  std::vector<Entry> entries_in(const std::string& tree) const;

  // These run git, and return its output or write it to the file.
  std::string ask(const Row& arguments) const;
  void write(const Row& arguments, const std::filesystem::path& file) const;

 private:
  std::filesystem::path root_;
  Reach reach_;
};

// Splits output that git was asked to part with zero bytes. Names keep their spaces.
Row fields_of(const std::string& output);

// Git LFS keeps this in a commit, in place of a large file.
struct LfsPointer {
  std::string sha256;
  std::int64_t size = 0;

  static constexpr std::int64_t longest = 1024;
  static std::optional<LfsPointer> in(std::string_view bytes);
};

// Runs a program to its end, with its output in the file. Throws BadInput with its complaint.
void run_to_file(const Row& command, const std::filesystem::path& file);

}  // namespace infermeter::git
