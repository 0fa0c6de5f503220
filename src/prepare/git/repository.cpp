#include "prepare/git/repository.hpp"

#include <algorithm>
#include <regex>
#include <sstream>

#include "base/error.hpp"
#include "base/lists.hpp"
#include "base/system/child_process.hpp"
#include "base/timestamps.hpp"

namespace infermeter::git {
namespace {

namespace fs = std::filesystem;

// A line of `git ls-tree -l` has the mode, the type, the object and the size, then a tab.
Entry entry_from(const std::string& line) {
  std::istringstream words(line);
  std::string mode;
  std::string type;
  Entry entry{.path = line.substr(line.find('\t') + 1)};
  words >> mode >> type >> entry.object >> entry.size;
  if (mode == "120000") entry.kind = Entry::Kind::link;
  if (type == "tree") entry.kind = Entry::Kind::folder;
  if (type == "commit") entry.kind = Entry::Kind::submodule;
  return entry;
}

}  // namespace

void run_to_file(const Row& command, const fs::path& file) {
  // Git LFS may have gigabytes to download.
  constexpr std::chrono::hours longest{24};
  ChildProcess child(ChildProcess::OnStandardStreams{file}, command);
  if (child.await_exit(longest) == 0) return;
  const Row lines = split(trimmed(child.log()), '\n');
  const auto cause = std::ranges::find_if(
      lines, [](const std::string& line) { return line.starts_with("fatal:"); });
  if (cause != lines.end()) throw BadInput("{}", trimmed(cause->substr(cause->find(':') + 1)));
  throw BadInput("{}", lines.back().empty() ? "it " + child.reap() : lines.back());
}

Row fields_of(const std::string& output) {
  Row fields;
  std::istringstream stream(output);
  for (std::string field; std::getline(stream, field, '\0');) fields.push_back(field);
  return fields;
}

std::optional<LfsPointer> LfsPointer::in(std::string_view bytes) {
  static const std::regex fields(R"(\noid sha256:([0-9a-f]{64})\s+size (\d{1,18}))");
  std::cmatch found;
  if (std::ssize(bytes) > longest || !bytes.starts_with("version https://git-lfs") ||
      !std::regex_search(bytes.begin(), bytes.end(), found, fields))
    return std::nullopt;
  return LfsPointer{found[1], std::stoll(found[2])};
}

Repository::Repository(const fs::path& folder, Reach reach)
    : root_(weakly_canonical(absolute(folder))), reach_(reach) {
  while (!is_directory(root_)) root_ = root_.parent_path();
  try {
    const std::string line = ask({"rev-parse", "--show-toplevel"});
    root_ = line.substr(0, line.rfind('\n'));
  } catch (const BadInput& error) {
    throw BadInput("git finds no repository at {}: {}", root_.string(), error.what());
  }
}

// A hook's variables name its repository relative to a folder that git is about to leave.
void Repository::write(const Row& arguments, const fs::path& file) const {
  Row command{"env", "-uGIT_DIR", "-uGIT_WORK_TREE", "-uGIT_INDEX_FILE", "-uGIT_LFS_SKIP_SMUDGE"};
  if (reach_ == Reach::offline) command.emplace_back("GIT_ALLOW_PROTOCOL=none");
  command.insert(command.end(),
                 {"git", "--literal-pathspecs", "-c", "core.fsmonitor=", "-C", root_.string()});
  command.insert(command.end(), arguments.begin(), arguments.end());
  run_to_file(command, file);
}

std::string Repository::ask(const Row& arguments) const {
  const MemoryFile output;
  write(arguments, output.path());
  return read_text(output.path());
}

std::optional<std::string> Repository::path_of(const fs::path& place) const {
  const fs::path whole = absolute(place).lexically_normal();
  fs::path way = whole.lexically_relative(root_);
  if (way.empty() || *way.begin() == "..")
    way = (weakly_canonical(whole.parent_path()) / whole.filename()).lexically_relative(root_);
  if (way.empty() || *way.begin() == "..") return std::nullopt;
  return way.has_filename() ? way : way.parent_path();
}

Commit Repository::commit_named(const std::string& revision) const {
  Commit commit;
  try {
    if (revision.empty() || contains("-^", revision.substr(0, 1))) throw BadInput("it is no name");
    commit.id = trimmed(ask({"rev-parse", "--verify", revision + "^{commit}"}));
  } catch (const BadInput&) {
    throw BadInput("the repository at {} has no revision '{}'{}", root_.string(), revision,
                   is_shallow() ? ". It is a shallow clone, so fetch that revision first" : "");
  }
  const Row lines = split(ask({"rev-list", "-1", "--format=%ct%n%s", commit.id, "--"}), '\n');
  commit.committed_at = utc_text(parse_integer(lines.at(1)).value_or(0));
  if (lines.size() > 2) commit.subject = lines[2];
  return commit;
}

Commit Repository::last_change(const std::string& commit, const Row& paths) const {
  Row arguments{"rev-list", "-1", "--first-parent", commit, "--"};
  arguments.insert(arguments.end(), paths.begin(), paths.end());
  return commit_named(trimmed(ask(arguments)));
}

bool Repository::is_shallow() const {
  return trimmed(ask({"rev-parse", "--is-shallow-repository"})) == "true";
}

std::optional<Entry> Repository::entry_at(const std::string& commit,
                                          const std::string& path) const {
  if (path == ".") return Entry{.kind = Entry::Kind::folder, .object = commit, .path = path};
  const Row lines = fields_of(ask({"ls-tree", "-l", "-z", commit, "--", path}));
  return lines.empty() ? std::nullopt : std::optional(entry_from(lines[0]));
}

std::optional<Entry> Repository::resolve(const std::string& commit, fs::path path,
                                         Row* visited) const {
  constexpr int most_links = 16;
  for (int links = 0; links < most_links; ++links) {
    if (visited != nullptr) visited->push_back(path);
    // This is the longest start of the path that the commit has.
    fs::path start = path;
    std::optional<Entry> entry = entry_at(commit, start);
    while (!entry && start.has_parent_path()) entry = entry_at(commit, start = start.parent_path());
    if (entry && entry->kind == Entry::Kind::submodule)
      throw BadInput("{} is a submodule, which has revisions of its own: give an absolute path",
                     start.string());
    if (!entry || entry->kind != Entry::Kind::link) return start == path ? entry : std::nullopt;
    if (visited != nullptr) visited->push_back(start);
    fs::path target = start.parent_path() / ask({"cat-file", "blob", entry->object});
    if (start != path) target /= path.lexically_relative(start);
    path = target.lexically_normal();
    if (!path.has_filename()) path = path.parent_path();
    if (path.is_absolute() || *path.begin() == ".." || *path.begin() == ".git")
      throw BadInput("{} is a link to {}, which no commit holds", start.string(), target.string());
  }
  throw BadInput("{} is a loop of links", path.string());
}

std::vector<Entry> Repository::entries_in(const std::string& tree) const {
  return transformed(fields_of(ask({"ls-tree", "-l", "-z", tree})), entry_from);
}

}  // namespace infermeter::git
