#pragma once

#include <algorithm>
#include <functional>
#include <limits>
#include <string>

#include "measure/testbed.hpp"
#include "stats/stopping.hpp"

namespace infermeter {

// A pass's rounds, of which each is one launch of every subject, and its say in when they end.
struct Rounds {
  std::string label;  // The progress line shows this.
  Duration budget;
  std::function<void(int round)> take;
  int most = std::numeric_limits<int>::max();
  std::function<bool()> all_failed = [] { return false; };
  // This may tell that the figures are known well enough, or correct the time that was spent.
  std::function<void(stats::Progress&)> review = [](stats::Progress& /*unchanged*/) {};
  // While more calls could change a gate's verdict, rounds go on, up to many budgets.
  std::function<bool(bool is_past_budget)> has_open_gate = [](bool /*any*/) { return false; };
};

// Takes rounds until they are enough, and returns how many it took.
int run_rounds(const Rounds& rounds, Clock& clock, const ProgressListener& on_progress);

// Takes the step forwards and backwards by turns, so that a steady drift favours no subject.
template <typename Items, typename Step>
void for_each_in_turn(Items& items, int turn, Step step) {
  if (turn % 2 == 0) {
    std::for_each(items.begin(), items.end(), step);
  } else {
    std::for_each(items.rbegin(), items.rend(), step);
  }
}

}  // namespace infermeter
