#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>

#include "base/json_fwd.hpp"

// Files travel by their contents' digests, in chunks, so that no program holds a whole one.
namespace infermeter::remote {

// Half of what a NATS server takes in one message unless told otherwise.
constexpr std::int64_t chunk_bytes = 512 * 1024;

struct CarriedFile {
  std::string digest;
  std::int64_t size = 0;

  std::int64_t chunks() const { return (size + chunk_bytes - 1) / chunk_bytes; }
};
INFERMETER_DECLARE_JSON(CarriedFile);

// Both throw Failure. A file that is unchanged is read only once.
CarriedFile identify_file(const std::filesystem::path& file);
std::string read_chunk(const std::filesystem::path& file, std::int64_t index);

// Whether the path can be read, and has those contents. `on_chunk` shows life meanwhile.
bool is_intact(const std::filesystem::path& path, const CarriedFile& file,
               const std::function<void()>& on_chunk);

}  // namespace infermeter::remote
