#include "runtimes/litert/litert_delegate.hpp"

#include "base/machine/device_kind.hpp"
#include "runtimes/support.hpp"

namespace infermeter::litert {
namespace {

constexpr const char* edge_tpu_library = "libedgetpu.so.1";
constexpr std::string_view option_prefix = "delegate.";

// LiteRT's and the library's callbacks take no context.
struct CallbackState {
  const Api* api = nullptr;
  Handle delegate = nullptr;
  std::string complaint;
};
CallbackState& callback_state() {
  static CallbackState state;
  return state;
}

std::map<std::string, std::string> options_for(const RequestedSettings& settings) {
  std::map<std::string, std::string> options;
  // libedgetpu heeds its other options only beside a device's number.
  if (settings.device_kind() == "edgetpu")
    options["device"] = fmt::format(":{}", settings.device_index());
  for (const auto& [key, value] : settings.options) {
    if (key.starts_with(option_prefix)) options[key.substr(option_prefix.size())] = value;
  }
  return options;
}

SharedLibrary open_delegate(const std::string& path, const RequestedSettings& settings) try {
  return SharedLibrary(path);
} catch (const Failure& failure) {
  throw Refusal("device '{}' is not available on litert: {}{}", settings.device, failure.what(),
                path == edge_tpu_library ? fmt::format("; {}", libedgetpu_advice) : "");
}

}  // namespace

bool uses_delegate(const RequestedSettings& settings) {
  return settings.device_kind() == "edgetpu" ||
         (settings.device != "cpu" && settings.options.contains("delegate"));
}

bool is_delegate_option(const std::string& key) {
  return key == "delegate" || key.starts_with(option_prefix);
}

std::vector<std::string> edge_tpus() try {
  const SharedLibrary library(edge_tpu_library);
  std::size_t count = 0;
  void* devices = library.function<void*(std::size_t*)>("edgetpu_list_devices")(&count);
  library.function<void(void*)>("edgetpu_free_devices")(devices);
  std::vector<std::string> names;
  for (std::size_t i = 0; i < count; ++i)
    names.push_back(i == 0 ? "edgetpu" : fmt::format("edgetpu:{}", i));
  return names;
} catch (const Failure&) {
  return {};
}

ExternalDelegate::ExternalDelegate(const RequestedSettings& settings) {
  const bool named = settings.options.contains("delegate");
  const std::string path = named ? settings.options.at("delegate") : edge_tpu_library;
  const SharedLibrary library = open_delegate(path, settings);
  const auto options = options_for(settings);
  std::vector<const char*> keys;
  std::vector<const char*> values;
  for (const auto& [key, value] : options) {
    keys.push_back(key.c_str());
    values.push_back(value.c_str());
  }
  std::string& complaint = callback_state().complaint = "it is absent, or another process holds it";
  using Create = Handle(const char**, const char**, std::size_t, void (*)(const char*));
  delegate_ = {library.function<Create>("tflite_plugin_create_delegate")(
                   keys.data(), values.data(), keys.size(),
                   [](const char* message) { callback_state().complaint = message; }),
               library.function<void(Handle)>("tflite_plugin_destroy_delegate")};
  if (!delegate_) {
    throw Refusal("device '{}' is not available on litert: {} cannot open it: {}", settings.device,
                  path, complaint);
  }
  placement_.device_name = named ? std::filesystem::path(path).filename().string() : "Edge TPU";
  if (!named && !edge_tpus().empty())
    placement_.versions["libedgetpu"] = library.function<const char*()>("edgetpu_version")();
}

// The public API takes no delegate, so the delegate is registered as an accelerator.
void ExternalDelegate::register_in(const Api& api, Handle environment) const {
  callback_state().api = &api;
  callback_state().delegate = delegate_.get();
  Handle accelerator = api.create_accelerator.get();
  api.set_accelerator_name(accelerator, [](Handle /*accelerator*/, const char** name) {
    *name = "external delegate";
    return 0;
  });
  api.set_accelerator_version(accelerator, [](Handle /*accelerator*/, std::array<int, 3>* version) {
    *version = {1, 0, 0};
    return 0;
  });
  api.set_accelerator_hardware(accelerator, [](Handle /*accelerator*/, int* hardware) {
    *hardware = on_cpu;  // Its tensors stay in the host's memory.
    return 0;
  });
  api.set_delegate_function(accelerator,
                            [](Handle /*context*/, Handle /*environment*/, Handle /*accelerator*/,
                               Handle /*options*/, Handle* wrapper) {
                              const CallbackState& state = callback_state();
                              state.api->wrap_delegate(
                                  state.delegate, [](Handle /*still_ours*/) {}, wrapper);
                              return 0;
                            });
  api.register_accelerator(environment, accelerator, nullptr, nullptr);
}

}  // namespace infermeter::litert
