#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <tuple>

#include "base/json_fwd.hpp"
#include "base/machine/platform.hpp"
#include "base/tensors/tensor.hpp"

namespace infermeter {

// One thing to measure, as requested. What came into effect is in its Record.
struct Point {
  std::string model;
  std::string runtime;
  std::optional<std::string> runtime_path;  // Absent: the first install found.
  std::string device = "cpu";
  std::optional<std::string> precision;  // Absent: the file's own.
  std::optional<std::int64_t> batch;     // Absent: the file's own, or 1 if open.
  std::optional<int> threads = 1;        // Absent: one for each usable core.
  std::map<std::string, Shape> shapes;
  std::map<std::string, std::int64_t> dims;
  std::map<std::string, std::string> inputs;  // A file, or a number.
  std::map<std::string, std::string> options;
  std::string target = "local";
  std::uint64_t seed = 0;
  std::optional<std::string> sizes;      // "open" or "fixed". Absent: open, if the runtime can.
  std::optional<std::string> signature;  // Absent: the file's first.
};
INFERMETER_DECLARE_JSON(Point);

// Whether both have the same model on the same inputs, and one machine can take them in turns.
inline bool is_same_cut(const Point& a, const Point& b) {
  return std::tie(a.model, a.signature, a.batch, a.shapes, a.dims, a.inputs, a.seed, a.target) ==
         std::tie(b.model, b.signature, b.batch, b.shapes, b.dims, b.inputs, b.seed, b.target);
}

inline int threads_for(const Point& point, const Platform& platform) {
  return point.threads.value_or(platform.usable_cores());
}

}  // namespace infermeter
