#include "runtimes/profiling.hpp"

#include "runtimes/support.hpp"

namespace infermeter {

void throw_no_profiler(std::string_view runtime, const std::string& device,
                       std::string_view reason) {
  throw Refusal("{} cannot time layers in place on {}, as {}: use `layers --isolated`", runtime,
                device, reason);
}

void ProfileWriter::begin_call() {
  profile_.us.emplace_back(profile_.kernels.size());
  times_in_call_.clear();
}

std::string ProfileWriter::add(Kernel kernel, double us) {
  if (profile_.us.empty()) throw Failure("the profiler does not mark where a call begins");
  if (kernel.within.empty()) {
    const int times = ++times_in_call_[kernel.name];
    if (times > 1 || kernel.clue == Kernel::Clue::order) kernel.name += fmt::format(" #{}", times);
  } else {
    const std::size_t outer = positions_.at(kernel.within);
    profile_.us.back()[outer] -= us;
    ++profile_.kernels[outer].inner_events;
  }
  const auto [known, is_new] = positions_.try_emplace(kernel.key(), positions_.size());
  if (is_new) {
    profile_.kernels.push_back(std::move(kernel));
    for (std::vector<double>& call : profile_.us) call.push_back(0);
  } else if (std::optional<double>& macs = profile_.kernels[known->second].macs) {
    *macs += kernel.macs.value_or(0);
  }
  last_ = known->second;
  profile_.us.back().at(last_) += us;
  ++profile_.kernels[last_].runs;
  return known->first;
}

void ProfileWriter::add_hidden_event() {
  if (!times_in_call_.empty()) ++profile_.kernels.at(last_).hidden_events;
}

KernelProfile ProfileWriter::finish(double error_us) {
  KernelProfile profile = std::exchange(*this, {}).profile_;
  for (Kernel& kernel : profile.kernels)
    kernel.scale_counts(1 / static_cast<double>(profile.us.size()));
  profile.error_us = error_us;
  return profile;
}

}  // namespace infermeter
