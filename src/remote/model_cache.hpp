#pragma once

#include <functional>

#include "base/error.hpp"
#include "base/system/files.hpp"
#include "remote/shipment.hpp"

namespace infermeter::remote {

constexpr std::int64_t default_cache_bytes = 4'000'000'000;
// Reads a size as a user types it. Throws BadInput.
std::int64_t parse_cache_size(const std::string& text);

class CacheTooSmall : public Failure {
 public:
  using Failure::Failure;
};

// A device's copies of the files that jobs brought, named by their digests. One object serves one
// job, whose files are linked into a folder of its own, so that no other can take them away.
// Every method throws Failure.
class ModelCache {
 public:
  // Checks the files that it has, and makes room for the others by removing those that were used
  // longest ago. `show_life` is called many times a second meanwhile.
  ModelCache(const Shipment& shipment, std::int64_t limit_bytes,
             const std::function<void()>& show_life);
  ModelCache(const ModelCache&) = delete;
  ModelCache& operator=(const ModelCache&) = delete;
  ~ModelCache();

  const std::vector<CarriedFile>& lacking() const { return lacking_; }
  void receive(const CarriedFile& file, const std::function<std::string()>& next_chunk);
  // Returns the model's path, with its external data in place. Nothing may be lacking.
  std::filesystem::path lay_out(const Parcel& parcel) const;

 private:
  void make_room(std::int64_t kept_bytes) const;

  std::int64_t limit_bytes_;
  std::filesystem::path shared_;
  std::optional<TemporaryFolder> folder_;
  std::filesystem::path own_;  // The path of `folder_`.
  FileDescriptor in_use_;
  std::vector<CarriedFile> lacking_;
};

}  // namespace infermeter::remote
