#include "runtimes/onnxruntime/ort_options.hpp"

#include "runtimes/support.hpp"

namespace infermeter::ort {
namespace {

void add_config_entry(Ort::SessionOptions& options, const std::string& key,
                      const std::string& value, std::vector<Warning>& warnings) {
  static const std::vector<std::string> known{
      "graph_optimization_level",
      "enable_cpu_mem_arena",
      "enable_mem_pattern",
#include "known_config_keys.inc"
  };
  if (!contains(key, ".")) throw_no_option("onnxruntime", key, known);
  if (!has(known, key)) {
    warnings.push_back(
        {"unknown_option",
         fmt::format("Option '{}' is not one that ONNX Runtime 1.{} documents{}, and "
                     "it ignores keys that it does not know. Check the spelling.",
                     key, ORT_API_VERSION, suggestion(key, known))});
  }
  options.AddConfigEntry(key.c_str(), value.c_str());
}

}  // namespace

Ort::SessionOptions make_session_options(const RequestedSettings& settings,
                                         ProviderOptions* of_provider,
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
    } else if (of_provider != nullptr && !contains(key, ".")) {
      (*of_provider)[key] = value;
    } else {
      add_config_entry(options, key, value, warnings);
    }
  }
  return options;
}

}  // namespace infermeter::ort
