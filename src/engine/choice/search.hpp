#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/gates.hpp"
#include "analysis/goal.hpp"

// The search of `choose`: a brief look at every candidate, heats among those near the best, the
// checks and requirements of the leader, and a fresh comparison of the winner with the default.
namespace infermeter {

// The ways in which the search can try points. A point that fails is a record, and no exception.
class Trier {
 public:
  virtual ~Trier() = default;

  // These two time only, and check nothing. In a heat all take turns with the first.
  virtual Record glance_at(const Point& point) = 0;
  virtual std::vector<Record> heat(const std::vector<Point>& points, Duration for_each) = 0;
  // This times nothing. Its record has the outputs' check, and any similarity and accuracy.
  virtual Record check(const Point& point) = 0;
  // This gives the point's whole record, with the evidence that the requirements need.
  virtual Record qualify(const Point& point, Duration time_left) = 0;
  virtual std::vector<Point> neighbours_of(const Point& point) = 0;
};

// The search leaves this in each record, under `standing_section`.
struct Standing {
  // It is "chosen", "beaten", "failed", "wrong", "unmet" or "undecided".
  std::string outcome;
  std::optional<std::string> reason;
  std::optional<double> cost;  // This is over the choice's cost. For a loser it may be rough.
  bool is_default = false;

  INFERMETER_JSON_FIELDS(Standing, outcome, reason, cost, is_default)
};
constexpr const char* standing_section = "standing";
constexpr const char* versus_default_section = "versus_default";

struct Choice {
  std::vector<Record>
      records;  // Each candidate that was tried has one. The default's is the first.
  std::optional<std::size_t> chosen;
  std::size_t untried = 0;  // The budget ended before so many candidates had their turn.
  std::string recipe;
};

// `points` begin with the default.
Choice search(const std::vector<Point>& points, const Goal& goal, const Gates& requirements,
              Duration budget, Trier& trier, Clock& clock);

}  // namespace infermeter
