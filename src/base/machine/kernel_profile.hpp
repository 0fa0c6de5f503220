#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/json_fwd.hpp"
#include "base/tensors/blob.hpp"

namespace infermeter {

// A kernel is one step of a call, as a runtime's profiler knows it.
struct Kernel {
  std::string name;  // The name is unique within its graph, and the same in every launch.
  std::string op;    // The operator's type is in the runtime's own words.
  // The clue says how the kernel can be tied to the model's nodes.
  enum class Clue {
    name,      // Its name or its place in the profile's graph tells.
    position,  // It is the file's operator at `position`.
    order,     // Only its type, its place among the others and any `operand_sizes` tell.
    block,     // It is all that an accelerator took, up to the next node that it left.
  } clue = Clue::name;
  std::size_t position = 0;
  std::vector<std::int64_t> operand_sizes;  // These count elements, of the results too.
  std::optional<std::string> device;        // It is absent on the requested device.
  std::optional<std::string> precision;     // The profiler may tell the type that it computes in.
  std::string within;  // It lies in a body of the kernel with this key, such as a loop.
  // Where a file does not show every operator, a kernel that is tied to none is a layer itself.
  // Only such a kernel may have the next two.
  bool may_stand_alone = false;
  std::optional<std::string> module;
  std::optional<double> macs;  // They are those of one call, for the whole batch.

  // These count the profiler's events in one call.
  double runs = 0;
  double hidden_events = 0;  // They lie within it, and their time stays its own.
  double inner_events = 0;   // They are the runs of the kernels directly within it.

  void scale_counts(double factor) {
    for (double* count : {&runs, &hidden_events, &inner_events}) *count *= factor;
    if (macs) *macs *= factor;
  }
  std::string key() const { return within.empty() ? name : within + '\n' + name; }
};
INFERMETER_DECLARE_JSON(Kernel);

// This is the graph that a runtime made of the model, in the runtime's own format.
struct ExecutedGraph {
  std::string format;  // It is "onnx", "openvino", or empty without a graph.
  Blob bytes;
};
INFERMETER_DECLARE_JSON(ExecutedGraph);

// A profile is what a profiler saw of some calls. A kernel's time leaves out those within it.
struct KernelProfile {
  std::vector<Kernel> kernels;  // They are in the order of execution.
  // Each row has one call's microseconds by kernel. A profiler that keeps only means gives one row.
  std::vector<std::vector<double>> us;
  double error_us = 0;  // Rounding may have moved a kernel's time by this much.
  ExecutedGraph graph;
};
INFERMETER_DECLARE_JSON(KernelProfile);

}  // namespace infermeter
