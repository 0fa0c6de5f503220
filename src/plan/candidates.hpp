#pragma once

#include <set>
#include <string>
#include <vector>

#include "measure/survey.hpp"
#include "plan/grid.hpp"

namespace infermeter {

// The points among which `choose` searches. An axis that the user gave keeps to its values, and the
// others take those that suit the machine. No point is given out twice, in any words.
class Candidates {
 public:
  Candidates(Row models, Axes given, bool tries_batches, Platform platform, Preparer& preparer);

  // The default comes first: it is the first model at the first value of each given axis.
  std::vector<Point> first_points(const std::vector<RuntimeStatus>& runtimes);
  // Returns the points that differ from this one in an option, or by a step in the batch.
  std::vector<Point> neighbours_of(const Point& point);
  // Returns a model as its file has it, on its default runtime, with the same sizes as the point.
  std::optional<Point> plain_form(const std::string& model, const Point& point) const;

 private:
  using Values = std::vector<std::pair<std::string, std::string>>;

  bool is_open(const std::string& axis) const { return given_.by_key(axis).empty(); }
  std::vector<Values> settings_of(const RuntimeDeclaration& runtime,
                                  const std::string& device) const;
  std::vector<Point> points_at(const Axes& axes) const;
  void add_new(std::vector<Point>& points, const std::vector<Point>& more);
  Axes axes_of(const Point& point) const;

  Row models_;
  Axes given_;
  bool tries_batches_;
  Platform platform_;
  Preparer& preparer_;
  std::set<std::string> known_;
};

}  // namespace infermeter
