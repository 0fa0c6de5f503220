#include "runtimes/support.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <regex>

#include "base/lists.hpp"

namespace infermeter {

namespace fs = std::filesystem;

CapturedLog::CapturedLog() : before_(dup(STDERR_FILENO)) {
  const FileDescriptor file(open(log_.path().c_str(), O_WRONLY | O_APPEND));
  dup2(file.get(), STDERR_FILENO);
}

CapturedLog::~CapturedLog() { dup2(before_.get(), STDERR_FILENO); }

std::string rewritten(const std::string& message, const std::vector<Rewrite>& rewrites) {
  // std::regex recurses once for each character.
  std::string text = one_line(message.substr(0, 2000));
  const auto apply = [&](const Rewrite& rewrite) {
    text = std::regex_replace(text, std::regex(rewrite.pattern), rewrite.replacement);
  };
  for (const Rewrite& rewrite : rewrites) apply(rewrite);
  apply({" {2,}", " "});
  apply({"[. ]+$", ""});
  return trimmed(text);
}

int threads_in_process() { return static_cast<int>(entries_of("/proc/self/task").size()); }

std::optional<std::string> wheel_version(const fs::path& file, std::string_view name) {
  const std::string prefix = fmt::format("{}-", name);
  for (fs::path folder = file.parent_path(); folder.has_relative_path();
       folder = folder.parent_path()) {
    for (const fs::path& entry : entries_of(folder)) {
      const std::string stem = entry.stem();
      if (entry.extension() == ".dist-info" && stem.starts_with(prefix)) {
        return stem.substr(prefix.size());
      }
    }
  }
  return std::nullopt;
}

void HostOutput::size_for(TensorSpec output) {
  spec = std::move(output);
  bytes.resize(byte_size(spec.dtype, spec.shape));
}

std::vector<Tensor> tensors_of(const std::vector<HostOutput>& outputs) {
  return transformed(outputs, [](const HostOutput& output) {
    return Tensor{output.spec, Blob(output.bytes), output.strings};
  });
}

std::string listed_as(const std::string& device, const Placement& placement) {
  return placement.software ? device + " (software)" : device;
}

void require_hardware(const Placement& placement, const RequestedSettings& settings) {
  if (!placement.software || settings.allow_software_device) return;
  throw Refusal(
      "device '{}' is not available: {} is a software driver, which computes on the CPU. "
      "--allow-software-device measures it all the same",
      settings.device, placement.device_name.value_or("what the runtime chose"));
}

void throw_no_device(std::string_view runtime, const std::string& device,
                     const std::vector<std::string>& devices, std::string_view reason) {
  throw Refusal("device '{}' is not available on {}, which has: {}{}{}", device, runtime,
                join(devices), reason.empty() ? "" : "; ", reason);
}

void throw_no_option(std::string_view runtime, const std::string& key,
                     const std::vector<std::string>& known) {
  throw Refusal("{} has no option '{}'{}", runtime, key, suggestion(key, known));
}

void throw_no_precision(std::string_view runtime, const RequestedSettings& settings) {
  throw Refusal("{} cannot run this {} model at {} on {}", runtime, settings.model_precision,
                settings.precision, settings.device);
}

bool is_on(const std::string& key, const std::string& value) {
  return choose<bool>(key, value, {{"0", false}, {"1", true}, {"false", false}, {"true", true}});
}

}  // namespace infermeter
