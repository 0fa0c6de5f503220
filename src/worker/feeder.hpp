#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/clock.hpp"
#include "base/tensors/call_file.hpp"
#include "runtimes/backend.hpp"

namespace infermeter {

// Gives loaded models the calls of their data sets, one after the other.
class Feeder {
 public:
  // The model holds its `own` inputs now. Both must outlive the feeder.
  void add(const std::string& calls_file, LoadedModel& model, const std::vector<Tensor>& own);

  // Starts a block at that call. Without one, the models get their own inputs back, and this
  // returns whether they had others.
  bool start_at(std::optional<std::int64_t> call);
  bool is_on() const { return next_.has_value(); }
  // Returns whether a model got a size that it has not had before.
  bool give_next();

  // The workloads add to these, and the worker takes them after each block.
  std::vector<Duration> first_calls;
  Duration cpu_time{};

 private:
  struct Feed {
    CallReader calls;
    LoadedModel* model;
    const std::vector<Tensor>* own;
    std::vector<TensorSpec> held;
    std::set<std::vector<Shape>> sizes_seen;
  };

  static bool give(Feed& feed, const std::vector<Tensor>& inputs);

  std::vector<Feed> feeds_;
  std::optional<std::int64_t> next_;
};

}  // namespace infermeter
