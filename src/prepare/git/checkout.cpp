#include "prepare/git/checkout.hpp"

#include <algorithm>

#include "base/lists.hpp"
#include "model/formats.hpp"

namespace infermeter::git {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view name_prefix = "git:";

std::optional<LfsPointer> pointer_in(const Repository& repository, const Entry& entry) {
  if (entry.size > LfsPointer::longest) return std::nullopt;
  return LfsPointer::in(repository.ask({"cat-file", "blob", entry.object}));
}

class Extraction {
 public:
  explicit Extraction(const Location& location)
      : location_(location), repository_(location.repository) {}

  Checkout run() {
    fs::path path = location_.path;
    std::optional<Entry> entry = follow(path);
    if (entry && entry->kind == Entry::Kind::folder) {
      const Row names = transformed(repository_.entries_in(entry->object), &Entry::path);
      path = (fs::path(entry->path) / sole_model_among(names, location_.path)).lexically_normal();
      entry = follow(path);
    }
    if (!entry) throw BadInput("{} has no file {}", location_.revision, paths_.back());
    const fs::path file = extract(*entry, path);
    for (const std::string& name : companions_of(file)) {
      const fs::path relative = fs::path(name).lexically_normal();
      // The model's reader refuses any other place.
      if (relative.empty() || relative.is_absolute() || *relative.begin() == "..") continue;
      const fs::path companion = path.parent_path() / relative;
      if (const auto found = follow(companion)) extract(*found, companion);
    }
    const std::string& revision = location_.commit.id;
    return {{revision, repository_.last_change(revision, paths_)},
            file,
            repository_.root() / path,
            paths_,
            folder_};
  }

 private:
  std::optional<Entry> follow(const fs::path& path) {
    return repository_.resolve(location_.commit.id, path, &paths_);
  }

  fs::path extract(const Entry& entry, const fs::path& path) const {
    if (entry.kind != Entry::Kind::file) throw BadInput("{} is not a file", entry.path);
    fs::path file = folder_->path() / path;
    create_directories(file.parent_path());
    const std::optional<LfsPointer> pointer = pointer_in(repository_, entry);
    try {
      repository_.write({"cat-file", "--filters", "--path=" + entry.path, entry.object}, file);
      if (!pointer || !LfsPointer::in(MappedFile(file).bytes())) return file;
    } catch (const BadInput& error) {
      if (!pointer) throw Unfetched("git cannot give {}: {}", entry.path, error.what());
    }
    copy_from_lfs(*pointer, entry, file);
    return file;
  }

  // Git applies the work tree's filters, which a file that has since left Git LFS lacks.
  void copy_from_lfs(const LfsPointer& pointer, const Entry& entry, const fs::path& file) const {
    const std::string& id = pointer.sha256;
    const fs::path object = repository_.root() /
                            trimmed(repository_.ask({"rev-parse", "--git-common-dir"})) /
                            "lfs/objects" / id.substr(0, 2) / id.substr(2, 2) / id;
    if (!is_regular_file(object)) {
      throw Unfetched("the Git LFS object of {} is missing ({}): run `git lfs fetch origin {}`",
                      entry.path, id.substr(0, 10), location_.commit.id);
    }
    copy_file(object, file, fs::copy_options::overwrite_existing);
  }

  const Location& location_;
  const Repository& repository_;
  Row paths_;
  std::shared_ptr<const TemporaryFolder> folder_ = std::make_shared<TemporaryFolder>();
};

bool holds(const Repository& repository, const fs::path& file) {
  const auto path = repository.path_of(file);
  const auto entry = path ? repository.entry_at("HEAD", *path) : std::nullopt;
  if (!entry) return false;
  const auto size = static_cast<std::int64_t>(file_size(file));
  if (size == entry->size)
    return trimmed(repository.ask({"hash-object", "--no-filters", "--", file})) == entry->object;
  const std::optional<LfsPointer> pointer = pointer_in(repository, *entry);
  if (!pointer || pointer->size != size) return false;
  const MemoryFile sum;
  run_to_file({"sha256sum", "--", file}, sum.path());
  return contains(read_text(sum.path()), pointer->sha256);
}

}  // namespace

bool is_git_name(const std::string& model) {
  std::error_code unreadable;
  return model.starts_with(name_prefix) && !fs::exists(model, unreadable);
}

// As in git, a path starts at the root unless it starts with a dot. People also mean the present
// folder by it, and a guess between two files would set a model against the wrong one.
Location locate(const std::string& name) {
  const std::size_t colon = name.find(':', name_prefix.size());
  if (colon == std::string::npos || colon == name_prefix.size() || colon + 1 == name.size())
    throw BadInput("a model in git is named like git:main:model.onnx");
  const fs::path typed = name.substr(colon + 1);
  Location location{Repository(typed.is_absolute() ? typed.parent_path() : "."),
                    name.substr(name_prefix.size(), colon - name_prefix.size())};
  const Repository& repository = location.repository;
  location.commit = repository.commit_named(location.revision);
  const auto path_to = [&](const fs::path& place) {
    if (auto path = repository.path_of(place)) return *path;
    throw BadInput("{} is outside the repository", typed.string());
  };
  const auto is_known = [&](const std::string& path) {
    return repository.resolve(location.commit.id, path) || exists(repository.root() / path);
  };
  location.path = path_to(typed);
  if (*typed.begin() != "." && *typed.begin() != "..") {
    const std::string from_root = path_to(repository.root() / typed);
    if (from_root != location.path && is_known(from_root)) {
      if (is_known(location.path)) {
        throw BadInput("that could be {} or {}: write ./{} for the first, or {} for the second",
                       location.path, from_root, typed.string(),
                       (repository.root() / typed).lexically_relative(fs::current_path()).string());
      }
      location.path = from_root;
    }
  }
  location.exists = repository.resolve(location.commit.id, location.path).has_value();
  return location;
}

Checkout check_out(const std::string& name) try {
  return Extraction(locate(name)).run();
} catch (const Unfetched& error) {
  throw Unfetched("{}: {}", name, error.what());
} catch (const BadInput& error) {
  throw BadInput("{}: {}", name, error.what());
}

std::optional<Origin> origin_of(const std::vector<FileStamp>& files) try {
  const Repository repository(canonical(files.back().path).parent_path(),
                              Repository::Reach::offline);
  const auto is_held = [&](const FileStamp& file) {
    return holds(repository, canonical(file.path));
  };
  if (!std::ranges::all_of(files, is_held)) return std::nullopt;
  Row paths;
  for (const FileStamp& file : files) {
    for (const fs::path& place : {file.path, canonical(file.path)}) {
      if (const auto path = repository.path_of(place)) repository.resolve("HEAD", *path, &paths);
    }
  }
  return Origin{repository.commit_named("HEAD").id, repository.last_change("HEAD", paths)};
} catch (const std::runtime_error&) {
  return std::nullopt;
}

Row lineage_at(const fs::path& file) try {
  const Repository repository(file.parent_path(), Repository::Reach::offline);
  if (repository.is_shallow()) return {};
  return split(trimmed(repository.ask({"rev-list", "--first-parent", "--reverse", "HEAD", "--"})),
               '\n');
} catch (const std::runtime_error&) {
  return {};
}

}  // namespace infermeter::git
