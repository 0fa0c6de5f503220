#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/machine/placement.hpp"
#include "base/system/files.hpp"
#include "base/system/shared_library.hpp"
#include "base/text.hpp"
#include "runtimes/backend.hpp"

// Several backends share these helpers.
namespace infermeter {

// The runtime cannot meet the request. A refusal's message is whole, and needs no context.
class Refusal : public Failure {
 public:
  using Failure::Failure;
};

// Captures standard error, since some runtimes give their reasons only there.
class CapturedLog {
 public:
  CapturedLog();
  CapturedLog(const CapturedLog&) = delete;
  CapturedLog& operator=(const CapturedLog&) = delete;
  ~CapturedLog();

  std::string text() const { return read_text(log_.path()); }

 private:
  MemoryFile log_;
  FileDescriptor before_;
};

struct Rewrite {
  const char* pattern;
  const char* replacement;
};
// Turns a runtime's message into one line, and applies each regular expression in turn.
std::string rewritten(const std::string& message, const std::vector<Rewrite>& rewrites);

int threads_in_process();

// Reads the version of the wheel `name` that holds the file, from its dist-info folder.
std::optional<std::string> wheel_version(const std::filesystem::path& file, std::string_view name);

// This is the host's copy of one output. It allocates only to grow.
struct HostOutput {
  TensorSpec spec;
  std::string bytes;
  std::vector<std::string> strings;

  void size_for(TensorSpec output);
};
std::vector<Tensor> tensors_of(const std::vector<HostOutput>& outputs);

// Marks a software driver in the list that `devices` shows.
std::string listed_as(const std::string& device, const Placement& placement);
void require_hardware(const Placement& placement, const RequestedSettings& settings);

[[noreturn]] void throw_no_device(std::string_view runtime, const std::string& device,
                                  const std::vector<std::string>& devices,
                                  std::string_view reason = "");
[[noreturn]] void throw_no_option(std::string_view runtime, const std::string& key,
                                  const std::vector<std::string>& known);
[[noreturn]] void throw_no_precision(std::string_view runtime, const RequestedSettings& settings);

template <typename T>
T choose(const std::string& key, const std::string& value, const std::map<std::string, T>& known) {
  std::vector<std::string> names;
  for (const auto& [name, meaning] : known) {
    if (name == lower_case(value)) return meaning;
    names.push_back(name);
  }
  throw Refusal("option {} cannot be '{}'; it takes {}", key, value, join(names));
}
bool is_on(const std::string& key, const std::string& value);

// Finds the Vulkan device that WebGPU prefers: a discrete GPU, an integrated one, then software.
std::optional<Placement> preferred_vulkan_device();

}  // namespace infermeter
