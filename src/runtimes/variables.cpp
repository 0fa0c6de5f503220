#include "runtimes/variables.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "runtimes/catalogue.hpp"

namespace infermeter {
namespace {

// These steer the allocator, the C library and the thread pools that any runtime may use.
constexpr std::array steer_any_runtime{"LD_PRELOAD", "GLIBC_TUNABLES", "MALLOC_*", "OMP_*",
                                       "GOMP_*",     "KMP_*",          "MKL_*",    "OPENBLAS_*"};
// These only say where things are, or may be secret, and a record goes to other people.
constexpr std::array never_recorded{"*TELEMETRY*", "*_HOME", "*_DIR",   "*_PATH",   "*_ROOT",
                                    "*_VERSION",   "*_KEY",  "*TOKEN*", "*SECRET*", "*PASSWORD*"};

bool steers(std::string_view name) {
  const auto covers = [&](std::string_view pattern) { return matches(pattern, name); };
  const auto reads_it = [&](const RuntimeDeclaration& runtime) {
    return std::ranges::any_of(runtime.variables, covers);
  };
  return std::ranges::none_of(never_recorded, covers) &&
         (std::ranges::any_of(steer_any_runtime, covers) ||
          std::ranges::any_of(declared_runtimes(), reads_it));
}

}  // namespace

std::map<std::string, std::string> steering_variables() {
  std::map<std::string, std::string> variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const std::string_view name = text.substr(0, text.find('='));
    if (name.size() + 1 < text.size() && steers(name))
      variables.emplace(name, text.substr(name.size() + 1));
  }
  return variables;
}

}  // namespace infermeter
