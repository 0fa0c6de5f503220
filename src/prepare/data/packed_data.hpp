#pragma once

#include <memory>
#include <string>

#include "prepare/resolved_model.hpp"
#include "record/job.hpp"
#include "runtimes/compile_cache.hpp"

namespace infermeter {

// A point's --data and --labels, checked whole and written as its model's calls.
struct PackedData {
  DataPlan plan;
  GivenInputs typical;  // This is the call of median size, which stands for the set in a record.
  std::int64_t highest_label = 0;
  std::string labelled_output;  // This is empty unless the user named it.
  std::shared_ptr<const ScratchFolder> folder;
};

// Points with the same key get the same calls.
std::string packing_key(const Model& model, const Point& point);

// These throw BadInput.
PackedData pack_data(const Model& model, const Point& point, std::int64_t memory_bytes);
// Adds what depends on the model's graph.
DataPlan plan_for(const PackedData& data, const ResolvedModel& resolved);

}  // namespace infermeter
