#include "remote/carried_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <map>
#include <mutex>

#include "base/digest.hpp"
#include "base/error.hpp"
#include "base/json.hpp"
#include "base/system/files.hpp"

namespace infermeter::remote {

INFERMETER_DEFINE_JSON(CarriedFile, digest, size)

CarriedFile identify_file(const std::filesystem::path& file) {
  static std::mutex mutex;
  static std::map<std::filesystem::path, std::pair<FileStamp, CarriedFile>> known;
  const std::scoped_lock turn(mutex);
  if (known.contains(file) && known[file].first.still_holds()) return known[file].second;
  const MappedFile opened(file);
  CarriedFile carried{.size = std::ssize(opened.bytes())};
  Digester digester;
  for (std::int64_t i = 0; i < carried.chunks(); ++i) digester.add(read_chunk(file, i));
  carried.digest = digester.digest();
  known[file] = {opened.stamp(), carried};
  return carried;
}

std::string read_chunk(const std::filesystem::path& file, std::int64_t index) {
  const FileDescriptor opened(open(file.c_str(), O_RDONLY | O_CLOEXEC));
  std::string chunk(chunk_bytes, '\0');
  const ssize_t size =
      opened.get() < 0 ? -1 : pread(opened.get(), chunk.data(), chunk.size(), index * chunk_bytes);
  if (size < 0) throw Failure("cannot read {}: {}", file.string(), system_error_text());
  chunk.resize(size);
  return chunk;
}

bool is_intact(const std::filesystem::path& path, const CarriedFile& file,
               const std::function<void()>& on_chunk) try {
  std::error_code absent;
  if (static_cast<std::int64_t>(file_size(path, absent)) != file.size) return false;
  Digester digester;
  for (std::int64_t i = 0; i < file.chunks(); ++i) {
    digester.add(read_chunk(path, i));
    on_chunk();
  }
  return digester.digest() == file.digest;
} catch (const Failure&) {
  return false;
}

}  // namespace infermeter::remote
