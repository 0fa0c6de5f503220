#include "base/machine/kernel_profile.hpp"

#include "base/json.hpp"

namespace infermeter {

INFERMETER_DEFINE_JSON(Kernel, name, op, clue, position, operand_sizes, device, precision)
INFERMETER_DEFINE_JSON(ExecutedGraph, format, bytes)
INFERMETER_DEFINE_JSON(KernelProfile, kernels, us, nested_events, error_us, graph)

}  // namespace infermeter
