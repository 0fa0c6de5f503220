#pragma once

#include <tvm/ffi/function.h>

#include <deque>
#include <functional>

#include "base/clock.hpp"
#include "runtimes/profiling.hpp"

namespace infermeter::tvm_runtime {

// TVM has no profiler, but its virtual machine calls back before and after each function.
class Instrument {
 public:
  explicit Instrument(std::function<void()> wait_for_device) : wait_(std::move(wait_for_device)) {}

  // The result is what `set_instrument` takes.
  ::tvm::ffi::Function callback();
  void begin_call() { calls_.emplace_back(); }
  KernelProfile finish();

 private:
  struct Event {
    ::tvm::ffi::String name;
    std::vector<std::int64_t> operand_sizes;
    Duration took{};
  };
  void note(::tvm::ffi::PackedArgs arguments);

  std::function<void()> wait_;
  std::vector<std::deque<Event>> calls_;
  Duration started_{};
};

}  // namespace infermeter::tvm_runtime
