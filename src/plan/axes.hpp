#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "plan/axis_values.hpp"
#include "record/point.hpp"

namespace infermeter {

// One way in which points can differ. The table of these drives the flags, a plan's keys, grids,
// exclusions, a sweep's identity, and the settings that tables, exports and the page show.
struct Axis {
  // The commands that only read a model take the first, and those that compile it the first two.
  // A pipeline's stage takes all but the last.
  enum class Scope { model, runtime, measuring, whole };

  std::string name;  // This is its flag without the dashes.
  std::string value_name;
  std::string help;
  // Gives the values that one typed item stands for, or throws BadInput. Without this, an item is
  // kept as it was typed.
  Row (*read)(const std::string& item) = nullptr;
  Scope scope = Scope::measuring;
  // An axis without these two keeps its value in Point::choices, and needs nothing more.
  void (*set)(Point&, const std::string& key, const std::string& value) = nullptr;
  std::optional<std::string> (*get)(const Point&, const std::string& key) = nullptr;
  // Each value of such an axis belongs to a key, as in --dim sequence=128. This names the key.
  std::string key_name;

  void apply(Point& point, const std::string& key, const std::string& value) const;
  std::optional<std::string> value_in(const Point& point, const std::string& key = "") const;
};

// A grid varies them in this order, the first slowest.
std::span<const Axis> all_axes();
const Axis* find_axis(const std::string& name);

// The axes that keep their values in Point::choices, apart from sizes and signature. Those two have
// columns and parts of an identity of their own, which users have stored.
std::vector<const Axis*> further_axes();

// "models" becomes "model". Any other name is unchanged.
std::string singular_key(const std::string& name);

// The values along each axis of a grid. An axis without any leaves a Point's default.
struct Axes {
  std::map<std::string, std::map<std::string, Row>> values;  // The keys are the axis and its key.
  std::map<std::string, std::string> inputs;  // These are the same at every point, like the seed.
  std::map<std::string, std::string> sample_files;  // So are --data and --labels.
  std::uint64_t seed = 0;
  // A model's names may hold commas and equals signs, so these are split again once they are known.
  std::map<std::string, Row> typed;

  // These add the values of one flag, as a user types them, or throw BadInput.
  void add(const std::string& axis, const std::string& text);
  void add_input(const std::string& text);

  // The values of each of an axis's keys. A shape's key may be "", for a model's only input.
  const std::map<std::string, Row>& by_key(const std::string& axis) const;
  Row of(const std::string& axis) const;

  // Fills the shapes, dims and inputs, given the models' names for them. Throws BadInput.
  Axes matched_to(const Row& input_names, const Row& dim_names) const;
};

}  // namespace infermeter
