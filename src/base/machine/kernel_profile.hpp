#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/json_fwd.hpp"
#include "base/tensors/blob.hpp"

namespace infermeter {

// One step of a call, as a runtime's profiler knows it.
struct Kernel {
  std::string name;  // Unique, and the same in every launch.
  std::string op;    // In the runtime's own words.
  // What ties it to the model's nodes:
  enum class Clue {
    name,      // Its name, or its place in the profile's graph.
    position,  // It is the file's operator at `position`.
    order,     // Only its type, its place among the others, and any `operand_sizes`.
    block,     // It is all that an accelerator took, up to the next node that it left.
  } clue = Clue::name;
  std::size_t position = 0;
  std::vector<std::int64_t> operand_sizes;  // In elements, the results' too.
  std::optional<std::string> device;        // Absent: the requested one.
  std::optional<std::string> precision;     // The type that it computes in, if the profiler tells.
};
INFERMETER_DECLARE_JSON(Kernel);

// The graph that a runtime made of the model, in the runtime's own format.
struct ExecutedGraph {
  std::string format;  // "onnx", "openvino", or empty without a graph.
  Blob bytes;
};
INFERMETER_DECLARE_JSON(ExecutedGraph);

// What a profiler saw of some calls. No kernel lies within another.
struct KernelProfile {
  std::vector<Kernel> kernels;  // In the order of execution.
  // For each call, the microseconds of each kernel. A profiler that keeps only means gives one row.
  std::vector<std::vector<double>> us;
  std::vector<double> nested_events;  // For each kernel, the events within it in one call.
  double error_us = 0;                // By which rounding may have moved a kernel's time.
  ExecutedGraph graph;
};
INFERMETER_DECLARE_JSON(KernelProfile);

}  // namespace infermeter
