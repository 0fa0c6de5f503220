#include <sys/utsname.h>

#include <algorithm>
#include "base/error.hpp"
#include "base/system/files.hpp"
#include "base/text.hpp"
#include "executors/ssh/board_install.hpp"
#include "runtimes/catalogue.hpp"

namespace infermeter {
namespace {

namespace fs = std::filesystem;
using Files = std::map<std::string, fs::path>;

// The first place where an install looks for runtimes.
constexpr std::string_view wheel_place = "lib/infermeter/python/lib/python3/site-packages/";

void add_matches(Files& files, const fs::path& site_packages, const std::string& pattern) {
  std::vector found{site_packages};
  for (const std::string& part : split(pattern, '/')) {
    for (const fs::path& folder : std::exchange(found, {})) {
      std::ranges::copy_if(
          entries_of(folder), std::back_inserter(found),
          [&](const fs::path& entry) { return matches(part, entry.filename().string()); });
    }
  }
  for (const fs::path& file : found)
    files[std::string(wheel_place) + file.lexically_relative(site_packages).string()] = file;
}

void add_runtime(Files& files, const RuntimeDeclaration& runtime, const fs::path& module,
                 const std::optional<fs::path>& site_packages) {
  files["lib/infermeter/" + runtime.name + ".json"] =
      fs::path(runtime.module).replace_extension(".json");
  if (!exists(module)) return;
  files["lib/infermeter/" + runtime.name + ".so"] = module;
  for (const std::string& pattern : runtime.board_files) {
    if (site_packages) add_matches(files, *site_packages, pattern);
  }
}

std::optional<fs::path> own_site_packages(const RuntimeDeclaration& runtime) {
  for (const fs::path& library : find_installs(runtime)) {
    if (library.parent_path().string().ends_with(runtime.wheel_folder))
      return site_packages_of(library, runtime);
  }
  return std::nullopt;
}

fs::path build_for(const std::string& architecture) {
  for (const fs::path& owner : {install_root(), user_folder("XDG_DATA_HOME", ".local/share")}) {
    fs::path root = owner / "boards" / architecture;
    if (!owner.empty() && exists(root / "bin" / "infermeter-device")) return root;
  }
  throw Failure("it is {}, and there are no programs for that{}", architecture,
                architecture == "aarch64" ? ": run `make install-aarch64` in a checkout"
                                          : "; a board needs a 64-bit Arm system");
}

}  // namespace

Files files_for_board(const std::string& system) {
  if (!system.starts_with("Linux "))
    throw Failure("it runs {}, and infermeter needs Linux", system);
  const std::string architecture = split(system, ' ').back();
  utsname host{};
  uname(&host);
  const bool is_alike = architecture == host.machine;
  const fs::path root = is_alike ? install_root() : build_for(architecture);
  Files files;
  for (const char* program : {"bin/infermeter-device", "bin/infermeter-worker"})
    files[program] = root / program;
  for (const fs::path& library : entries_of(root / "lib/infermeter/carried"))
    files["lib/infermeter/carried/" + library.filename().string()] = library;
  for (const RuntimeDeclaration& runtime : declared_runtimes()) {
    if (is_alike) {
      add_runtime(files, runtime, runtime.module, own_site_packages(runtime));
    } else {
      add_runtime(files, runtime, root / "lib/infermeter" / runtime.module.filename(),
                  root / wheel_place);
    }
  }
  return files;
}

}  // namespace infermeter
