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
  std::vector<std::string> unavoidable_in;  // The options have no effect on these formats.
  std::string cure;                         // A point that overflows gets this advice.
};

// A runtime declares these facts in NAME.json, which lies beside its module NAME.so.
struct RuntimeDeclaration {
  std::string name;
  std::filesystem::path module;
  std::vector<std::string> formats;
  std::vector<std::string> default_for;  // It is the default runtime for these formats.
  std::string library;                   // The library's file name starts with this.
  std::string wheel_folder;              // The wheel keeps the library here, under site-packages.
  std::string how_to_install;

  // The fields from here on are optional. A module that needs the library's symbols sets this one
  // to what must be loaded first, from the library's folder.
  std::optional<std::vector<std::string>> linked_with;
  bool needs_plain_onnx = false;  // It takes no external data, open sizes or implied kernels.
  std::vector<std::string> converts_on;  // These kinds of device have no precision switch.
  std::vector<std::string> compiles;     // `compiler` turns these formats into `compiled_format`.
  std::filesystem::path compiler;        // The compiler is a Python script.
  std::string compiled_format;
  std::string quantiser;  // This Python script, beside the module, makes int8 of a float model.
  std::string linker_variable;  // This environment variable names the linker for a board.
  std::vector<std::string> cache_folders;      // Its compilers write to these folders of the cache.
  std::vector<std::string> exclusive_devices;  // Only one process can hold such a device.
  // These kinds of device time each kernel themselves, so the profiler adds nothing to its time.
  std::vector<std::string> own_timers_on;
  // On these CPU architectures it turns int8 activations into uint8, but only within a model.
  std::vector<std::string> unsigned_activations_on;
  // These patterns under site-packages match what a board needs of the wheel for the CPU.
  std::vector<std::string> board_files;
  // These patterns match the options that name no file, library or command.
  std::vector<std::string> harmless_options;
  // With this KEY=VALUE it computes with other kernels, so that it can be checked against itself.
  std::string plain_kernels;
  std::string tuning_option;  // This option says for how long its compiler tunes a model.
  std::string rpc_scheme;     // A target with this scheme is a server of the runtime's own.
  std::vector<std::string> variables;  // These patterns match the variables that steer it.
  // These options name a library that belongs to the model, such as its custom operators.
  std::vector<std::string> library_options;

  // On these kinds of device it can load a file without being told the sizes that are open.
  std::vector<std::string> keeps_sizes_open_on;
  bool fixes_sizes_in_file = false;  // It reads an ONNX model's sizes only from the file.
  bool takes_sequences = false;
  bool generates = false;            // Its loaded models have a decoder.
  bool has_one_thread_pool = false;  // All the models of a process share its threads.
  bool refuses_links = false;        // An ONNX model's external data must really lie in its folder.

  // On these kinds of device its profiler tells the type that each kernel computes in.
  std::vector<std::string> tells_precision_on;
  // On these kinds of device it computes whatever is dequantised in floating point.
  std::vector<std::string> widens_quantised_on;
  std::optional<Overflow> overflow;

  // `choose` tries these on each kind of device. An option is KEY=VALUE.
  std::map<std::string, std::vector<std::string>> precisions_to_try;
  std::map<std::string, std::vector<std::string>> options_to_try;
  // These lines of Python load a model at a setting. analysis/recipe.cpp says how they are read.
  std::vector<std::pair<std::string, std::string>> recipe;
};

// Lists by name the runtimes in lib/infermeter of this install, and in $INFERMETER_MODULES.
const std::vector<RuntimeDeclaration>& declared_runtimes();

// Throws BadInput for an unknown name, and lists the known ones.
const RuntimeDeclaration& runtime_named(const std::string& name);

// Returns the runtime that suits a format and is its reference, or null if this build has none.
const RuntimeDeclaration* default_runtime_for(const std::string& format);

// Returns the runtime whose own server the target is. Throws BadInput if this build has none.
const RuntimeDeclaration& runtime_served_at(const std::string& target);

// Returns the folder of wheels that holds this library.
std::filesystem::path site_packages_of(const std::filesystem::path& library,
                                       const RuntimeDeclaration& runtime);

// Lists the runtime's libraries on this machine, the preferred one first.
std::vector<std::filesystem::path> find_installs(const RuntimeDeclaration& runtime);

// Returns the library at or under `place`, or without one the preferred install. Throws Failure.
std::filesystem::path choose_install(const RuntimeDeclaration& runtime,
                                     const std::optional<std::string>& place);

// Returns the environment variables that change how fast some runtime is, and so are settings.
std::map<std::string, std::string> steering_variables();

}  // namespace infermeter
