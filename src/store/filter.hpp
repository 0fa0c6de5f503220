#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace infermeter {

// Which records to read. An empty list or an absent bound passes all.
struct Filter {
  // A record passes with any of these. One with a folder is matched against the model's path.
  std::vector<std::string> model_patterns;
  std::vector<std::string> networks;  // It also passes with any of these names, which are sorted.
  std::vector<std::string> runtimes;
  std::vector<std::string> statuses;
  std::vector<std::string> tags;     // It needs all of them.
  std::optional<std::string> since;  // Like `started_at`. Both ends are included.
  std::optional<std::string> until;
  std::optional<std::int64_t> last;  // Only this many of the newest pass.
};

}  // namespace infermeter
