#include "sensors/process_memory.hpp"

#include <string>

#include "base/error.hpp"
#include "base/system/files.hpp"

namespace infermeter {
namespace {

std::int64_t status_bytes(std::string_view key) {
  const std::string status = read_text("/proc/self/status");
  const std::size_t at = status.find(key);
  if (at == std::string::npos) throw Failure("/proc/self/status has no {} line", key);
  return std::stoll(status.substr(at + key.size())) * 1024;
}

}  // namespace

std::int64_t resident_bytes() { return status_bytes("VmRSS:"); }
std::int64_t peak_resident_bytes() { return status_bytes("VmHWM:"); }

}  // namespace infermeter
