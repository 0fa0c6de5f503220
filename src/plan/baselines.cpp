#include <algorithm>
#include <array>

#include "plan/grid.hpp"

namespace infermeter {
namespace {

template <typename Named>
std::ptrdiff_t entries_in_common(const Named& a, const Named& b) {
  return std::ranges::count_if(a, [&](const auto& entry) {
    return b.contains(entry.first) && b.at(entry.first) == entry.second;
  });
}

// Two models may name one input or dimension differently.
template <typename Named>
bool have_same_values(const Named& a, const Named& b) {
  return std::ranges::equal(a, b,
                            [](const auto& x, const auto& y) { return x.second == y.second; });
}

auto likeness_of(const Point& a, const Point& b) {
  const std::array same{a.runtime == b.runtime, a.runtime_path == b.runtime_path,
                        a.device == b.device,   a.precision == b.precision,
                        a.batch == b.batch,     a.threads == b.threads,
                        a.options == b.options,

                        a.target == b.target};
  return std::pair(
      std::ranges::count(same, true) + entries_in_common(a.choices, b.choices) +
          entries_in_common(a.dims, b.dims) + entries_in_common(a.shapes, b.shapes),
      std::pair(have_same_values(a.shapes, b.shapes), have_same_values(a.dims, b.dims)));
}

}  // namespace

std::size_t points_of_first_model(const Grid& grid) {
  return std::ranges::count(grid.model_of, grid.model_of.front());
}

std::vector<std::size_t> baselines_of(const Grid& grid) {
  const std::size_t old_points = points_of_first_model(grid);
  std::vector<std::size_t> baselines(grid.points.size());
  for (std::size_t i = old_points; i < baselines.size(); ++i) {
    const auto likeness = [&](std::size_t old) {
      return likeness_of(grid.points[i], grid.points[old]);
    };
    for (std::size_t old = 1; old < old_points; ++old) {
      if (likeness(old) > likeness(baselines[i])) baselines[i] = old;
    }
  }
  return baselines;
}

}  // namespace infermeter
