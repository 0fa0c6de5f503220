#include "runtimes/tvm/tvm_instrument.hpp"

#include <tvm/ffi/container/tensor.h>

namespace infermeter::tvm_runtime {

::tvm::ffi::Function Instrument::callback() {
  return ::tvm::ffi::Function::FromPacked(
      [this](::tvm::ffi::PackedArgs arguments, ::tvm::ffi::Any* answer) {
        note(arguments);
        *answer = 0;  // Zero tells the machine to go on.
      });
}

// The arguments are the function, its name, whether it is yet to run, its result, and its own.
void Instrument::note(::tvm::ffi::PackedArgs arguments) {
  constexpr int first_operand = 4;
  const auto name = arguments[1].cast<::tvm::ffi::String>();
  // The virtual machine's own allocations and checks are no kernels.
  if (std::string_view(name.data(), name.size()).starts_with("vm.builtin.")) return;
  wait_();
  const Duration now = system_clock().now();
  if (arguments[2].cast<bool>()) {
    started_ = now;
    return;
  }
  Event& event = calls_.back().emplace_back(Event{.name = name, .took = now - started_});
  for (int i = first_operand; i < arguments.size() && calls_.size() == 1; ++i) {
    if (const auto tensor = arguments[i].try_cast<DLTensor*>(); tensor && *tensor != nullptr)
      event.operand_sizes.push_back(
          element_count({(*tensor)->shape, (*tensor)->shape + (*tensor)->ndim}));
  }
}

KernelProfile Instrument::finish() {
  ProfileWriter writer;
  for (const std::deque<Event>& call : calls_) {
    writer.begin_call();
    for (const auto& [name, operand_sizes, took] : call) {
      writer.add(
          {.name = name, .op = name, .clue = Kernel::Clue::order, .operand_sizes = operand_sizes},
          to_ms(took) * 1e3);
    }
  }
  return writer.finish(0);
}

}  // namespace infermeter::tvm_runtime
