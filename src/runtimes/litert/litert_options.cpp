#include <cstdlib>
#include "runtimes/litert/litert_delegate.hpp"
#include "runtimes/litert/litert_loaded_model.hpp"

namespace infermeter::litert {
namespace {

using Table = std::map<std::string, std::string>;

// LiteRT ignores a key that it does not know, and all keys if one value is malformed.
std::string toml_value(const std::string& key, const std::string& value) {
  static const std::vector<std::string> switches{"enable_ynnpack",
                                                 "allow_src_quantized_fc_conv_ops",
                                                 "enable_constant_tensors_sharing",
                                                 "enable_infinite_float_capping",
                                                 "prefer_texture_weights",
                                                 "external_tensors_mode"};
  if (has(switches, key)) return is_on(key, value) ? "true" : "false";
  if (key == "kernel_mode") {
    return choose<std::string>(key, value,
                               {{"xnnpack", R"("delegate")"},
                                {"builtin", R"("builtin")"},
                                {"reference", R"("reference")"}});
  }
  if (key == "buffer_storage_type")
    return choose<std::string>(key, value, {{"buffer", "1"}, {"texture", "2"}});
  std::vector<std::string> known = switches;
  known.insert(known.end(), {"kernel_mode", "buffer_storage_type", "delegate"});
  throw_no_option("litert", key, known);
}

void add_table(const Api& api, Handle options, const char* identifier, const Table& table) {
  std::string toml;
  for (const auto& [key, value] : table) toml += fmt::format("{} = {}\n", key, value);
  api.add_opaque_options(
      options, api.create_opaque_options.get(identifier, strdup(toml.c_str()), std::free));
}

// XNNPACK has the first choice of nodes, which leaves only custom ones, such as the Edge TPU's.
bool leaves_all_to_delegate(const RequestedSettings& settings) {
  return uses_delegate(settings) && settings.device_kind() != "edgetpu";
}

std::string kernel_mode_of(const RequestedSettings& settings) {
  const auto given = settings.options.find("kernel_mode");
  if (given != settings.options.end()) return lower_case(given->second);
  return leaves_all_to_delegate(settings) ? "builtin" : "xnnpack";
}

// LiteRT's one switch narrows fp32 to fp16, in a quantised model too. It has none that widens.
bool computes_in_half(const RequestedSettings& settings) {
  const std::string own = settings.is_quantised ? "fp32" : settings.model_precision;
  const std::string wanted =
      settings.float_precision.value_or(settings.is_quantised ? own : settings.precision);
  if (wanted != own &&
      (wanted != "fp16" || !has({"fp32", "mixed"}, own) || uses_delegate(settings)))
    throw_no_precision("litert", settings);
  return wanted == "fp16";
}

// LiteRT would pass over these options in silence.
void require_effect(const RequestedSettings& settings) {
  for (const auto& [key, value] : settings.options) {
    if (is_delegate_option(key) && !uses_delegate(settings)) {
      throw Refusal("option {} needs {}", key,
                    settings.device == "cpu" ? "a device other than the CPU, such as --device npu"
                                             : "--option delegate=FILE");
    }
    if (key == "kernel_mode" && leaves_all_to_delegate(settings) && lower_case(value) != "builtin")
      throw Refusal("option kernel_mode cannot be '{}' beside a delegate; it takes builtin", value);
    if (key == "enable_ynnpack" && is_on(key, value) && !uses_xnnpack(settings))
      throw Refusal("option enable_ynnpack needs kernel_mode=xnnpack");
  }
}

}  // namespace

bool uses_xnnpack(const RequestedSettings& settings) {
  return kernel_mode_of(settings) == "xnnpack";
}

bool uses_gpu(const RequestedSettings& settings) {
  return settings.device != "cpu" && !uses_delegate(settings);
}

Owned make_options(const Api& api, const RequestedSettings& settings, Profiler profiler) {
  const bool gpu = uses_gpu(settings);
  const bool half = computes_in_half(settings);
  require_effect(settings);
  Table of_cpu{{"num_threads", std::to_string(settings.threads)}};
  // Left alone, the GPU computes in fp16, and a call returns before it has finished.
  Table of_gpu{{"precision", half ? "1" : "2"}, {"benchmark_mode", "true"}};
  for (const auto& [key, value] : settings.options) {
    if (is_delegate_option(key)) continue;
    const bool is_of_cpu = key == "kernel_mode" || key == "enable_ynnpack";
    (is_of_cpu ? of_cpu : of_gpu)[key] = toml_value(key, value);
    if (!is_of_cpu && !gpu) throw Failure("option {} is one of the GPU", key);
  }
  if (half && !gpu && settings.model_precision != "fp16") {
    if (!uses_xnnpack(settings)) throw Failure("only XNNPACK's kernels compute in fp16");
    constexpr int quantised_kernels = 3;
    constexpr int force_fp16 = 4;
    of_cpu["flags"] = std::to_string(quantised_kernels | force_fp16);
  }
  if (profiler == Profiler::tracing || leaves_all_to_delegate(settings))
    of_cpu["kernel_mode"] = R"("builtin")";

  Owned options = api.own("Options", api.create_options.get());
  api.set_accelerators(options.get(), gpu ? on_gpu | on_cpu : on_cpu);
  // Later releases read the second name, and earlier ones the first.
  for (const char* name : {"xnnpack", "cpu_options"}) add_table(api, options.get(), name, of_cpu);
  if (gpu) add_table(api, options.get(), "gpu_options", of_gpu);
  // Errors go to standard error, which is the only place where their reasons appear.
  add_table(api, options.get(), "runtime_options_string",
            {{"error_reporter_mode", "1"},
             {"enable_profiling", profiler == Profiler::off ? "false" : "true"}});
  return options;
}

}  // namespace infermeter::litert
