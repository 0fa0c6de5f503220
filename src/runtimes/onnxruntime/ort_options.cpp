#include <dlfcn.h>

#include <algorithm>
#include <regex>

#include "runtimes/onnxruntime/ort_loaded_model.hpp"
#include "runtimes/support.hpp"

namespace infermeter::ort {
namespace {

const std::vector<std::string> known_keys{
    "graph_optimization_level",
    "enable_cpu_mem_arena",
    "enable_mem_pattern",
    "custom_ops",
#include "known_config_keys.inc"
};

// Every other documented entry is a switch.
bool takes_text(const std::string& key) {
  static const std::vector<std::string> patterns{
      "*_file",   "*_file_name", "*_path",          "*_prefix",     "*_config",
      "*_level",  "*_base",      "*_in_bytes",      "*_settings",   "*_affinities",
      "*_format", "*_stop_ops",  "*_optimizations", "*_optimizers", "ep.dynamic.*"};
  return std::ranges::any_of(patterns,
                             [&](const std::string& pattern) { return matches(pattern, key); });
}

// ONNX Runtime compares a switch with "1" or with "0", and takes any other text for the opposite.
std::string as_it_reads(const std::string& key, const std::string& value) {
  if (key.ends_with("_model_format"))
    return choose<std::string>(key, value, {{"ort", "ORT"}, {"onnx", "ONNX"}});
  const bool is_switch =
      has(known_keys, key) ? !takes_text(key) : has({"true", "false"}, lower_case(value));
  if (!is_switch) return value;
  return is_on(key, value) ? "1" : "0";
}

// ONNX Runtime ignores a key that it does not know. One that is newer than our header is spelt out
// in its library, but a provider's own keys are put together while it runs.
void require_known_key(const std::string& key, const std::string& library, bool has_provider,
                       std::vector<Warning>& warnings) {
  if (has(known_keys, key)) return;
  if (has_provider && key.starts_with("ep.")) {
    warn(warnings, "unknown_option",
         "Option '{}' went to the provider, which does not tell if it "
         "knows it. Check the spelling.",
         key);
  } else if (!contains(key, ".") || !contains(MappedFile(library).bytes(), key + '\0')) {
    throw_no_option("onnxruntime", key, known_keys);
  }
}

// The library in the wheel onnxruntime-extensions is also a Python module, which takes Python's
// symbols from the process. Its operators never call them, so no interpreter is started.
void load_python_for(const std::filesystem::path& library) {
  const std::string name = library.filename();
  std::smatch tag;
  if (!std::regex_search(name, tag, std::regex(R"(\.cpython-(\d)(\d+)-)"))) return;
  const std::string version = fmt::format("{}.{}", tag.str(1), tag.str(2));
  const std::string python = fmt::format("libpython{}.so.1.0", version);
  // A conda environment keeps it in PREFIX/lib, above PREFIX/lib/python3.N/site-packages/PACKAGE.
  const std::string in_prefix = library.parent_path() / "../../.." / python;
  for (const std::string& place : {in_prefix, python}) {
    if (dlopen(place.c_str(), RTLD_LAZY | RTLD_GLOBAL) != nullptr) return;
  }
  throw Refusal("option custom_ops: {} is a Python module, and needs {} (on Debian: libpython{})",
                name, python, version);
}

void register_custom_ops(Ort::SessionOptions& options, const std::string& library) try {
  if (!std::filesystem::is_regular_file(library))
    throw Refusal("option custom_ops: there is no library {}", library);
  // The loader would look for a bare name in the system's folders.
  const std::filesystem::path file = std::filesystem::absolute(library);
  load_python_for(file);
  options.RegisterCustomOpsLibrary(file.c_str());
} catch (const Ort::Exception& error) {
  throw Refusal("option custom_ops: {}", explain(error.what()));
}

}  // namespace

Ort::SessionOptions make_session_options(const RequestedSettings& settings,
                                         const std::string& library, ProviderOptions* of_provider,
                                         std::vector<Warning>& warnings) {
  Ort::SessionOptions options;
  options.SetIntraOpNumThreads(settings.threads);
  // A board's copy of the file has no extension.
  if (settings.format == "ort") options.AddConfigEntry("session.load_model_format", "ORT");
  for (const auto& [key, value] : settings.options) {
    if (key == "graph_optimization_level") {
      options.SetGraphOptimizationLevel(
          choose<GraphOptimizationLevel>(key, value,
                                         {{"disable", ORT_DISABLE_ALL},
                                          {"basic", ORT_ENABLE_BASIC},
                                          {"extended", ORT_ENABLE_EXTENDED},
                                          {"all", ORT_ENABLE_ALL}}));
    } else if (key == "enable_cpu_mem_arena") {
      is_on(key, value) ? options.EnableCpuMemArena() : options.DisableCpuMemArena();
    } else if (key == "enable_mem_pattern") {
      is_on(key, value) ? options.EnableMemPattern() : options.DisableMemPattern();
    } else if (key == "custom_ops") {
      register_custom_ops(options, value);
    } else if (of_provider != nullptr && !contains(key, ".")) {
      (*of_provider)[key] = value;
    } else {
      require_known_key(key, library, of_provider != nullptr, warnings);
      options.AddConfigEntry(key.c_str(), as_it_reads(key, value).c_str());
    }
  }
  return options;
}

}  // namespace infermeter::ort
