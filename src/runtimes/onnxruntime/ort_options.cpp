#include "runtimes/onnxruntime/ort_options.hpp"

#include <algorithm>
#include <map>

#include "base/error.hpp"
#include "base/text.hpp"

namespace infermeter::ort {
namespace {

template <typename T>
T choose(const std::string& key, const std::string& value, const std::map<std::string, T>& known) {
  std::vector<std::string> names;
  for (const auto& [name, meaning] : known) {
    if (name == lower_case(value)) return meaning;
    names.push_back(name);
  }
  throw Failure("option {} cannot be '{}'; it takes {}", key, value, join(names));
}

bool is_on(const std::string& key, const std::string& value) {
  return choose<bool>(key, value, {{"0", false}, {"1", true}, {"false", false}, {"true", true}});
}

void add_config_entry(Ort::SessionOptions& options, const std::string& key,
                      const std::string& value, std::vector<Warning>& warnings) {
  static const std::vector<std::string> known{
      "graph_optimization_level",
      "enable_cpu_mem_arena",
      "enable_mem_pattern",
#include "known_config_keys.inc"
  };
  if (!contains(key, ".")) {
    throw Failure("onnxruntime has no option '{}'{}", key, suggestion(key, known));
  }
  if (std::ranges::find(known, key) == known.end()) {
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
                                         std::vector<Warning>& warnings) {
  Ort::SessionOptions options;
  options.SetIntraOpNumThreads(settings.threads);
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
    } else {
      add_config_entry(options, key, value, warnings);
    }
  }
  return options;
}

}  // namespace infermeter::ort
