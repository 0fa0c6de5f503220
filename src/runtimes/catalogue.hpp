#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace infermeter {

// The integer kernels of a runtime can overflow on some CPUs of one architecture.
struct Overflow {
  std::string architecture;
  // The reference takes the first of these sets of options with which it can run the model.
  std::vector<std::map<std::string, std::string>> avoided_by;
  std::vector<std::string> unavoidable_in;  // The formats on which those options have no effect.
  std::string cure;                         // The advice for a point that overflows.
};

// What a runtime declares in NAME.json, which lies beside its module NAME.so.
struct RuntimeDeclaration {
  std::string name;
  std::filesystem::path module;
  std::vector<std::string> formats;
  std::vector<std::string> default_for;  // Formats.
  std::string library;                   // How the library's file name starts.
  std::string wheel_folder;              // Where the wheel keeps it, under site-packages.
  std::string how_to_install;

  // These are optional.
  // If the module needs the library's symbols: what to load first, from the library's folder.
  std::optional<std::vector<std::string>> linked_with;
  bool needs_plain_onnx = false;  // With no external data, open sizes or implied kernel shapes.
  std::vector<std::string> converts_on;  // Kinds of device that have no switch for precision.
  std::vector<std::string> compiles;  // Formats that `compiler` must turn into `compiled_format`.
  std::filesystem::path compiler;     // A Python script.
  std::string compiled_format;
  std::string linker_variable;  // This environment variable names the linker for a board.
  std::vector<std::string> cache_folders;      // Its compilers write to these folders of the cache.
  std::vector<std::string> exclusive_devices;  // Kinds that only one process can hold at a time.
  // Kinds that time each kernel themselves, so that the profiler adds nothing to a kernel's time.
  std::vector<std::string> own_timers_on;
  // Architectures on whose CPU it turns int8 activations into uint8, but only within a model.
  std::vector<std::string> unsigned_activations_on;
  // What a board needs of its wheel for the CPU: patterns under site-packages.
  std::vector<std::string> board_files;
  // Patterns of the options that name no file, library or command.
  std::vector<std::string> harmless_options;
  std::string rpc_scheme;  // A target with this scheme is a server of the runtime's own.
  std::vector<std::string> variables;  // Patterns of the environment variables that steer it.
  // The options whose value is a library that belongs to the model, such as its custom operators.
  std::vector<std::string> library_options;

  // The kinds of device on which it can load a file without being told the sizes that are open.
  std::vector<std::string> keeps_sizes_open_on;
  bool fixes_sizes_in_file =
      false;  // It learns an ONNX model's sizes only from a copy of the file.
  bool takes_sequences = false;
  bool refuses_links = false;  // An ONNX model's external data must really lie in its folder.

  // The kinds of device on which its profiler tells the type that each kernel computes in.
  std::vector<std::string> tells_precision_on;
  // The kinds of device on which it computes whatever is dequantised in floating point.
  std::vector<std::string> widens_quantised_on;
  std::optional<Overflow> overflow;
};

// Those in lib/infermeter of this install, and in the folder $INFERMETER_MODULES. Sorted by name.
const std::vector<RuntimeDeclaration>& declared_runtimes();

// Throws BadInput, with the known names.
const RuntimeDeclaration& runtime_named(const std::string& name);

// The one that suits a format, and is its reference. Null if this build has none.
const RuntimeDeclaration* default_runtime_for(const std::string& format);

// The runtime whose own server the target is. Throws BadInput if this build has none.
const RuntimeDeclaration& runtime_served_at(const std::string& target);

// The folder of wheels that holds this library.
std::filesystem::path site_packages_of(const std::filesystem::path& library,
                                       const RuntimeDeclaration& runtime);

// The runtime's libraries on this machine, the preferred one first.
std::vector<std::filesystem::path> find_installs(const RuntimeDeclaration& runtime);

// The library at or under `place`, or without one the preferred install. Throws Failure.
std::filesystem::path choose_install(const RuntimeDeclaration& runtime,
                                     const std::optional<std::string>& place);

// This process's environment variables that change how fast some runtime is, and so are settings.
std::map<std::string, std::string> steering_variables();

}  // namespace infermeter
