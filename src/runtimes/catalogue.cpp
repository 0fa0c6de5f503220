#include "runtimes/catalogue.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/json.hpp"
#include "base/machine/target.hpp"
#include "base/system/files.hpp"
#include "base/text.hpp"

namespace infermeter {
namespace {

namespace fs = std::filesystem;
using Strings = std::vector<std::string>;

fs::path module_folder() { return install_root() / "lib" / "infermeter"; }

Overflow overflow_in(const Json& json) {
  return {json.at("architecture"), json.at("avoided_by"), json.value("unavoidable_in", Strings{}),
          json.at("cure")};
}

RuntimeDeclaration read_declaration(const fs::path& file) try {
  const Json json = Json::parse(read_text(file));
  RuntimeDeclaration value{
      .name = file.stem(),
      .module = fs::absolute(file).replace_extension(".so"),
      .formats = json.at("formats"),
      .default_for = json.at("default_for"),
      .library = json.at("library"),
      .wheel_folder = json.at("wheel_folder"),
      .how_to_install = json.at("how_to_install"),
      .compiler = fs::absolute(file).replace_filename(json.value("compiler", ""))};
  INFERMETER_READ_FIELDS(linked_with, needs_plain_onnx, converts_on, compiles, compiled_format,
                         linker_variable, cache_folders, exclusive_devices, own_timers_on,
                         unsigned_activations_on, board_files, harmless_options, plain_kernels,
                         tuning_option, rpc_scheme, variables, library_options, keeps_sizes_open_on,
                         fixes_sizes_in_file, takes_sequences, refuses_links, tells_precision_on,
                         widens_quantised_on, quantiser, has_one_thread_pool, precisions_to_try,
                         options_to_try, recipe, generates);
  if (json.contains("overflow")) value.overflow = overflow_in(json["overflow"]);
  return value;
} catch (const Json::exception& error) {
  throw Failure("{} does not declare a runtime: {}", file.string(), error.what());
}

// `root` may be a Python environment, site-packages, the package, a prefix or the library's folder.
std::vector<fs::path> libraries_under(const fs::path& root, const RuntimeDeclaration& runtime) {
  const fs::path in_wheel = runtime.wheel_folder;
  std::vector<fs::path> folders{root, root / in_wheel, root / in_wheel.filename(), root / "lib"};
  for (const fs::path& folder : entries_of(root / "lib")) {
    const std::string name = folder.filename();
    if (name.ends_with("-linux-gnu")) folders.push_back(folder);
    if (name.starts_with("python3")) {
      folders.push_back(folder / "site-packages" / in_wheel);
      folders.push_back(folder / "dist-packages" / in_wheel);
    }
  }
  std::vector<fs::path> libraries;
  for (const fs::path& folder : folders) {
    for (const fs::path& file : entries_of(folder, runtime.library)) {
      if (is_regular_file(file)) libraries.push_back(canonical(file));
    }
  }
  return libraries;
}

// The roots are in the order of preference.
Strings search_roots() {
  Strings roots{
      module_folder() / "python",           install_root(), environment_variable("VIRTUAL_ENV"),
      environment_variable("CONDA_PREFIX"), "/usr/local",   "/usr"};
  std::erase(roots, "");  // An empty root is the working folder, which is never searched.
  return roots;
}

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

const std::vector<RuntimeDeclaration>& declared_runtimes() {
  static const std::vector<RuntimeDeclaration> runtimes = [] {
    std::vector<RuntimeDeclaration> found;
    for (const fs::path& folder : {module_folder(), {environment_variable("INFERMETER_MODULES")}}) {
      for (const fs::path& file : entries_of(folder)) {
        if (file.extension() == ".json") found.push_back(read_declaration(file));
      }
    }
    std::ranges::stable_sort(found, {}, &RuntimeDeclaration::name);
    return found;
  }();
  return runtimes;
}

const RuntimeDeclaration& runtime_named(const std::string& name) {
  std::vector<std::string> names;
  for (const RuntimeDeclaration& runtime : declared_runtimes()) {
    if (runtime.name == name) return runtime;
    names.push_back(runtime.name);
  }
  throw BadInput("unknown runtime '{}'{}; this build has {}", name, suggestion(name, names),
                 names.empty() ? "none" : join(names));
}

const RuntimeDeclaration* default_runtime_for(const std::string& format) {
  for (const RuntimeDeclaration& runtime : declared_runtimes()) {
    if (has(runtime.default_for, format)) return &runtime;
  }
  return nullptr;
}

const RuntimeDeclaration& runtime_served_at(const std::string& target) {
  const Transport& transport = transport_of(target);
  for (const RuntimeDeclaration& runtime : declared_runtimes()) {
    if (runtime.rpc_scheme == transport.scheme) return runtime;
  }
  throw BadInput("no runtime of this build can use {}", transport.rpc_server);
}

fs::path site_packages_of(const fs::path& library, const RuntimeDeclaration& runtime) {
  fs::path folder = library.parent_path();
  for ([[maybe_unused]] const fs::path& part : fs::path(runtime.wheel_folder))
    folder = folder.parent_path();
  return folder;
}

std::vector<fs::path> find_installs(const RuntimeDeclaration& runtime) {
  std::vector<fs::path> installs;
  for (const std::string& root : search_roots()) {
    for (const fs::path& library : libraries_under(root, runtime)) {
      if (std::ranges::find(installs, library) == installs.end()) installs.push_back(library);
    }
  }
  return installs;
}

fs::path choose_install(const RuntimeDeclaration& runtime,
                        const std::optional<std::string>& place) {
  if (!exists(runtime.module)) {
    throw Failure("this infermeter was built without {}: run `make build` in a checkout",
                  runtime.name);
  }
  if (place && fs::is_regular_file(*place)) return fs::canonical(*place);
  // Every launch comes here, and listing /usr/lib would be a large part of it.
  for (const std::string& root : place ? Strings{*place} : search_roots()) {
    const std::vector<fs::path> installs = libraries_under(root, runtime);
    if (!installs.empty()) return installs.front();
  }
  if (place) throw Failure("there is no {} at or under {}", runtime.library, *place);
  throw Failure("{} is not installed: {}", runtime.name, runtime.how_to_install);
}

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
