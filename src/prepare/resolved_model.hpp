#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "model/graph.hpp"
#include "prepare/inputs/given_inputs.hpp"
#include "prepare/model_source.hpp"
#include "record/point.hpp"

namespace infermeter {

// This is a model at a point's shapes and input values.
struct ResolvedModel {
  std::vector<Port> declared;               // Optional inputs are included if the point gives them.
  std::vector<Port> inputs;                 // These are the declared inputs with their sizes.
  std::map<std::string, Tensor> given;      // These are the user's, in each input's own type.
  std::vector<std::string> given_as_steps;  // These quantised inputs' files have their own type.
  std::int64_t batch = 1;
  Graph graph;
  std::optional<Warning> batch_warning;
  std::optional<std::string> size_guess;  // This flag settles a size that was taken as 1.
  std::optional<GenerationPlan> generation;

  Count per_sample(Count macs) const;
  // Throws BadInput if an empty input leaves the model nothing to compute.
  void require_work() const;
};

// This is the memory for a model that will not run. A petabyte keeps its counts in range.
constexpr std::int64_t any_memory = 1'000'000'000'000'000;

// Old exporters list every weight as an input, which makes it a default that a caller may replace.
std::int64_t weights_listed_as_inputs(const Model& model, const Point& point);

// Dimensions that the point does not set stay open. `of_data` is one call of its data set. Throws
// BadInput.
ResolvedModel resolve(const Model& model, const Point& point, std::int64_t memory_bytes,
                      const GivenInputs& of_data = {});

}  // namespace infermeter
