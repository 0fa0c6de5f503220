#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/tensors/tensor.hpp"

namespace infermeter {

constexpr std::int64_t most_points = 1'000'000;

// The values along each axis of a grid. An empty axis leaves a Point's default.
struct Axes {
  struct Runtime {
    std::string name;
    std::optional<std::string> path;
  };
  std::vector<Runtime> runtimes;
  std::vector<std::string> devices;
  std::vector<std::string> precisions;
  std::vector<std::int64_t> batches;
  std::vector<std::optional<int>> threads;
  std::map<std::string, std::vector<Shape>> shapes;  // "" stands for a model's only input.
  std::map<std::string, std::vector<std::int64_t>> dims;
  std::map<std::string, std::vector<std::string>> options;
  std::vector<std::string> targets;
  std::vector<std::string> sizes;
  std::vector<std::string> signatures;
  std::map<std::string, std::string> inputs;  // The same at every point, like the seed.
  std::uint64_t seed = 0;
  // A model's names may hold commas and equals signs, so these are split again once they are known.
  std::vector<std::string> typed_shapes;
  std::vector<std::string> typed_dims;
  std::vector<std::string> typed_inputs;
  bool has_all_installs = false;  // Some of the runtimes were found on this machine.

  // Each adds the values of one flag, as a user types them, or throws BadInput.
  void add_runtimes(const std::string& text);
  void add_devices(const std::string& text);
  void add_precisions(const std::string& text);
  void add_batches(const std::string& text);
  void add_threads(const std::string& text);
  void add_shapes(const std::string& text);
  void add_dims(const std::string& text);
  void add_options(const std::string& text);
  void add_targets(const std::string& text);
  void add_sizes(const std::string& text);
  void add_signatures(const std::string& text);
  void add_input(const std::string& text);

  // Fills the shapes, dims and inputs, given the models' names for them. Throws BadInput.
  Axes matched_to(const std::vector<std::string>& input_names,
                  const std::vector<std::string>& dim_names) const;
};

// In "a=1,2,b=3" a name holds until the next one. Each of `names` is kept whole.
std::vector<std::pair<std::string, std::string>> named_items(
    const std::string& text, const std::vector<std::string>& names = {});

// "models" becomes "model". Any other name is unchanged.
std::string singular_axis(const std::string& name);

// "4", "1:16" or "8:64:8", from 1 up to `largest`. Both ends are included.
std::vector<std::int64_t> parse_range(const std::string& text, std::int64_t largest);

}  // namespace infermeter
