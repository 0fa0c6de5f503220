#include "prepare/git/versions.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace infermeter::git {
namespace {

// Each version is taken out of git before any is measured.
constexpr std::size_t most_versions = 300;

Row lines_of(const std::string& output) {
  Row lines = split(output, '\n');
  std::erase(lines, "");
  return lines;
}

}  // namespace

Versions::Versions(const std::filesystem::path& file, const std::string& range)
    : repository_(absolute(file).parent_path()), path_(repository_.path_of(file).value()) {
  watched_.insert(path_);
  if (contains(range, "...")) throw BadInput("--revisions: '{}' is not like v1.0..main", range);
  const auto id_of = [&](const std::string& revision) {
    return repository_.commit_named(revision.empty() ? "HEAD" : revision).id;
  };
  const std::size_t dots = range.find("..");
  const bool has_start = dots != std::string::npos;
  range_ = {"--first-parent", id_of(has_start ? range.substr(dots + 2) : range)};
  if (!has_start) return;
  const std::string first = id_of(range.substr(0, dots));
  range_.push_back("^" + first);
  const Row all =
      lines_of(repository_.ask({"rev-list", "--parents", range_[0], range_[1], range_[2]}));
  if (all.empty())
    throw BadInput("--revisions: {} has no commits; the older one comes first", range);
  // The first end may lie on another branch. The range then goes on from the commit that merged it,
  // or else from the fork.
  const Row later =
      lines_of(repository_.ask({"rev-list", "--ancestry-path", range_[1], range_[2]}));
  const auto oldest = std::find_if(all.rbegin(), all.rend(), [&](const std::string& line) {
    return later.empty() || has(later, split(line, ' ')[0]);
  });
  const Row family = split(*oldest, ' ');
  starts_ = {first};
  if (family.size() < 2 || family[1] == first) return;
  starts_.insert(starts_.begin(), later.empty() ? family[1] : family[0]);
  range_.back() = "^" + starts_.front();
}

bool Versions::watch(const Row& paths) {
  const std::size_t before = watched_.size();
  watched_.insert(paths.begin(), paths.end());
  return watched_.size() > before;
}

// The newest comes first.
Row Versions::commits() const {
  Row arguments{"rev-list"};
  arguments.insert(arguments.end(), range_.begin(), range_.end());
  arguments.emplace_back("--");
  arguments.insert(arguments.end(), watched_.begin(), watched_.end());
  Row commits = lines_of(repository_.ask(arguments));
  commits.insert(commits.end(), starts_.begin(), starts_.end());
  if (commits.size() > most_versions) {
    throw BadInput("{} commits change {}, and the limit is {}: narrow --revisions", commits.size(),
                   path_, most_versions);
  }
  return commits;
}

std::optional<std::string> Versions::path_before(const std::string& commit,
                                                 const std::string& path) const {
  const Row family =
      split(trimmed(repository_.ask({"rev-list", "--parents", "-1", commit, "--"})), ' ');
  if (family.size() < 2 || repository_.resolve(family[1], path)) return std::nullopt;
  // Each rename has three fields: its score, the old path and the new one.
  const Row fields = fields_of(repository_.ask(
      {"diff-tree", "-r", "-z", "-M", "--name-status", "--diff-filter=R", family[1], commit}));
  for (std::size_t i = 0; i + 2 < fields.size(); i += 3) {
    if (fields[i + 2] == path) return fields[i + 1];
  }
  return std::nullopt;
}

Row Versions::names() {
  Row found;
  std::string path = path_;
  for (const std::string& commit : commits()) {
    if (!repository_.resolve(commit, path)) continue;
    found.push_back(fmt::format("git:{:.12}:{}", commit, (repository_.root() / path).string()));
    if (!starts_.empty() && commit == starts_.back()) break;
    path = path_before(commit, path).value_or(path);
    if (watch({path})) return names();
  }
  if (found.empty()) throw BadInput("none of those revisions has {}", path_);
  std::ranges::reverse(found);
  return found;
}

}  // namespace infermeter::git
