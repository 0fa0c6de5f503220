#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "base/json_fwd.hpp"
#include "base/machine/platform.hpp"
#include "base/tensors/tensor.hpp"

namespace infermeter {

struct Stage;

// One thing to measure, as requested. What came into effect is in its Record.
struct Point {
  std::string model;
  std::string runtime;
  std::optional<std::string> runtime_path;  // Without this, the first install is used.
  std::string device = "cpu";
  std::optional<std::string> precision;  // Without this, the file's own holds.
  std::optional<std::int64_t> batch;     // Without this, it is the file's own, or 1 if open.
  std::optional<int> threads = 1;        // Without this, each usable core gets one.
  std::map<std::string, Shape> shapes;
  std::map<std::string, std::int64_t> dims;
  std::map<std::string, std::string> inputs;  // Each is a file or a number.
  std::map<std::string, std::string> options;
  std::string target = "local";
  std::uint64_t seed = 0;
  // The values of the further axes that are set, by name, and the files of real samples.
  // plan/axes.cpp has the table of axes.
  std::map<std::string, std::string> choices;
  // Only a pipeline has these. Its own runtime is then the first stage's, its device the first
  // accelerator among them, and its threads the most that any has.
  std::vector<Stage> stages;

  std::string device_kind() const { return device.substr(0, device.find(':')); }
  bool asks_for_int8() const { return precision == "int8"; }
  // The operators that compute in floating point are to do so at this precision.
  std::optional<std::string> float_precision() const {
    return asks_for_int8() ? std::nullopt : precision;
  }
  std::optional<std::string> choice(const std::string& axis) const {
    return choices.contains(axis) ? std::optional(choices.at(axis)) : std::nullopt;
  }
  // This is "open" or "fixed". Without it, sizes stay open if the runtime can keep them so.
  std::optional<std::string> sizes() const { return choice("sizes"); }
  // Without this, the file's first function runs.
  std::optional<std::string> signature() const { return choice("signature"); }
  std::optional<std::string> data() const { return choice("data"); }
  std::optional<std::string> labels() const { return choice("labels"); }
  std::optional<std::string> rate() const { return choice("rate"); }
  // A pipeline's own call is a frame, whatever its stages do.
  bool generates() const { return stages.empty() && (choice("prompt") || choice("generate")); }
  bool has_labels() const;
};
INFERMETER_DECLARE_JSON(Point);

struct Stage {
  std::string name;
  int calls = 1;  // It runs so often in each frame.
  Point point;
};
INFERMETER_DECLARE_JSON(Stage);

inline bool is_pipeline(const Point& point) { return !point.stages.empty(); }

// Returns the settings alone, which are the same for a model at any revision.
inline Point without_models(Point point) {
  point.model.clear();
  for (Stage& stage : point.stages) stage.point.model.clear();
  return point;
}

// Whether both have the same model on the same inputs, and one machine can take them in turns.
inline bool is_same_cut(const Point& a, const Point& b) {
  return a.signature() == b.signature() && a.choice("prompt") == b.choice("prompt") &&
         a.choice("generate") == b.choice("generate") &&
         std::tie(a.model, a.batch, a.shapes, a.dims, a.inputs, a.seed, a.target) ==
             std::tie(b.model, b.batch, b.shapes, b.dims, b.inputs, b.seed, b.target);
}

inline int threads_for(const Point& point, const Platform& platform) {
  return point.threads.value_or(platform.usable_cores());
}

}  // namespace infermeter
