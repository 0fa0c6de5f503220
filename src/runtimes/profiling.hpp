#pragma once

#include <map>

#include "base/machine/kernel_profile.hpp"
#include "runtimes/backend.hpp"

// A backend that can time its kernels derives from these classes.
namespace infermeter {

class ProfiledModel : public LoadedModel {
 public:
  // The calls before this are a warm-up.
  virtual void start_profile() = 0;
  // Returns the profile of the calls since `start_profile`. It is asked once.
  virtual KernelProfile take_profile() = 0;
};

class ProfilingBackend : public Backend {
 public:
  // Loads as `load` does, with the profiler on. Refuses a device on which that would not time the
  // work itself. The profile has a graph only `with_graph`, since saving one can be slow.
  virtual std::unique_ptr<ProfiledModel> load_profiled(const RequestedSettings& settings,
                                                       const std::vector<TensorSpec>& inputs,
                                                       bool with_graph) = 0;
};

[[noreturn]] void throw_no_profiler(std::string_view runtime, const std::string& device,
                                    std::string_view reason);

// Collects events into a profile. A name that comes again within a call is another kernel, but in
// a body it is another run of the same.
class ProfileWriter {
 public:
  void begin_call();
  // Returns the kernel's key. `us` includes the kernels within it, which are added later.
  std::string add(Kernel kernel, double us);
  // Counts an event that lay within the kernel that was added last, and gets no kernel.
  void add_hidden_event();
  // The writer is empty afterwards.
  KernelProfile finish(double error_us);

 private:
  KernelProfile profile_;
  std::map<std::string, std::size_t> positions_;
  std::map<std::string, int> times_in_call_;
  std::size_t last_ = 0;
};

}  // namespace infermeter
