#include "remote/model_cache.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>

#include "base/digest.hpp"
#include "base/json.hpp"
#include "base/units.hpp"

namespace infermeter::remote {
namespace {

namespace fs = std::filesystem;

FileDescriptor locked(const fs::path& folder, int how) {
  FileDescriptor lock(open(folder.c_str(), O_RDONLY | O_CLOEXEC));
  return flock(lock.get(), how) == 0 ? std::move(lock) : FileDescriptor();
}

std::map<std::string, CarriedFile> distinct_files(const Shipment& shipment) {
  std::map<std::string, CarriedFile> files;
  for (const CarriedFile& file : shipment.files()) {
    if (file.size < 0 || file.digest.size() != 32 ||
        file.digest.find_first_not_of("0123456789abcdef") != std::string::npos)
      throw Failure("the job names the path '{}' instead of a file's digest", file.digest);
    files[file.digest] = file;
  }
  return files;
}

fs::path inside_its_folder(const std::string& location) {
  const fs::path path = location;
  if (location.empty() || path.is_absolute() || std::ranges::count(path, "..") > 0 ||
      location.find_first_of(std::string_view("\\\0", 2)) != std::string::npos)
    throw Failure("its external data '{}' is not inside the model's folder", location);
  return path.lexically_normal();
}

}  // namespace

std::int64_t parse_cache_size(const std::string& text) {
  return static_cast<std::int64_t>(std::min(parse_bytes(text), 1e18));
}

ModelCache::ModelCache(const Shipment& shipment, std::int64_t limit_bytes,
                       const std::function<void()>& show_life)
    : limit_bytes_(std::min(limit_bytes, shipment.cache_bytes.value_or(limit_bytes))),
      shared_(cache_folder() / "models") {
  const std::map<std::string, CarriedFile> files = distinct_files(shipment);
  std::int64_t needed = 0;
  for (const auto& [digest, file] : files) needed = saturating_sum(needed, file.size);
  if (needed > limit_bytes_) {
    const bool is_the_clients = shipment.cache_bytes == limit_bytes_;
    throw CacheTooSmall(
        "the job's files have {}, and the device's cache may hold {}: raise {}--cache-size",
        format_bytes(needed), format_bytes(limit_bytes_), is_the_clients ? "" : "the agent's own ");
  }
  const fs::path jobs = cache_folder() / "jobs";
  make_private_folder(jobs);
  make_private_folder(shared_);
  // Several agents may share the cache.
  const FileDescriptor turn = locked(jobs, LOCK_EX);
  for (const fs::path& folder : entries_of(jobs)) {
    if (locked(folder, LOCK_EX | LOCK_NB).get() >= 0) remove_all(folder);  // Its owner was killed.
  }
  own_ = folder_.emplace(jobs).path();
  in_use_ = locked(own_, LOCK_EX);
  std::int64_t coming = 0;
  for (const auto& [digest, file] : files) {
    // A board that loses power may keep a file's size and lose its contents.
    if (is_intact(shared_ / digest, file, show_life)) {
      create_hard_link(shared_ / digest, own_ / digest);
      last_write_time(own_ / digest, fs::file_time_type::clock::now());
    } else {
      lacking_.push_back(file);
      coming += file.size;
    }
  }
  make_room(limit_bytes_ - coming);
}

ModelCache::~ModelCache() {
  folder_.reset();
  const FileDescriptor turn = locked(own_.parent_path(), LOCK_EX);
  make_room(limit_bytes_);
}

void ModelCache::make_room(std::int64_t kept_bytes) const {
  struct Unused {
    fs::path path;
    std::int64_t size = 0;
  };
  std::multimap<fs::file_time_type, Unused> by_use;
  std::error_code gone;  // The user may delete the cache at any time.
  for (const fs::path& file : entries_of(shared_)) {
    const auto size = static_cast<std::int64_t>(file_size(file, gone));
    kept_bytes -= size;
    if (hard_link_count(file, gone) == 1)
      by_use.emplace(last_write_time(file, gone), Unused{file, size});
  }
  for (auto oldest = by_use.begin(); kept_bytes < 0 && oldest != by_use.end(); ++oldest) {
    kept_bytes += oldest->second.size;
    remove(oldest->second.path, gone);
  }
}

void ModelCache::receive(const CarriedFile& file, const std::function<std::string()>& next_chunk) {
  const fs::path path = own_ / file.digest;
  const FileDescriptor written(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  const auto require = [&](bool done) {
    if (!done) throw Failure("cannot write {}: {}", path.string(), system_error_text());
  };
  require(written.get() >= 0);
  Digester digester;
  for (std::int64_t i = 1; i <= file.chunks(); ++i) {
    const std::string chunk = next_chunk();
    if (std::ssize(chunk) != std::min(chunk_bytes, file.size - (i - 1) * chunk_bytes)) break;
    digester.add(chunk);
    require(write_all(written, chunk));
    // Otherwise the kernel would write it out while the model is timed.
    if (i % 32 == 0 || i == file.chunks()) require(fdatasync(written.get()) == 0);
  }
  if (digester.digest() != file.digest)
    throw Failure("a model's file was changed or damaged on its way");
  const FileDescriptor turn = locked(own_.parent_path(), LOCK_EX);
  remove(shared_ / file.digest);
  create_hard_link(path, shared_ / file.digest);
}

fs::path ModelCache::lay_out(const Parcel& parcel) const {
  const fs::path folder =
      own_ / ("model-" + digest_of({parcel.file.digest, json_to_bytes(parcel.beside)}));
  if (!create_directory(folder)) return folder / parcel.file.digest;
  create_hard_link(own_ / parcel.file.digest, folder / parcel.file.digest);
  for (const auto& [location, file] : parcel.beside) {
    const fs::path path = folder / inside_its_folder(location);
    create_directories(path.parent_path());
    if (!exists(path)) create_hard_link(own_ / file.digest, path);
  }
  return folder / parcel.file.digest;
}

}  // namespace infermeter::remote
