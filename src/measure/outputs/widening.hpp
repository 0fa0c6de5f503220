#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/machine/kernel_profile.hpp"
#include "measure/loading.hpp"

// A runtime computes a quantised operator in floating point where it has no integer kernel that
// fits. Only running the model tells which.
namespace infermeter {

// Whether the runtime's profiler tells each kernel's precision on the subject's device.
bool tells_precision(const Subject& subject);

// The kernels of one call. The worker's model is replaced by one with the profiler on.
std::vector<Kernel> kernels_of_one_call(const Loading& loading, Worker& worker);

// How many of the operators of each type in `quantised` the kernels computed in floating point.
std::map<std::string, int> widened_operators(const std::map<std::string, int>& quantised,
                                             const std::vector<Kernel>& kernels);

// The precision of the kernel that does the work of these, if it is known.
std::optional<std::string> principal_precision(const std::vector<Kernel>& kernels);

// Finds the widened operators of a quantised subject, and adds any warning about them. It may
// replace the worker's model.
std::map<std::string, int> find_widening(const Subject& subject, const Loading& loading,
                                         Worker& worker, std::vector<Warning>& warnings);

}  // namespace infermeter
