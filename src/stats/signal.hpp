#pragma once

#include <optional>
#include <span>

// A sensor's value over time, known by the moments at which it changed.
namespace infermeter::stats {

struct Tick {
  double time_s = 0;
  double value = 0;
};
using Ticks = std::span<const Tick>;

// The mean between two times of a value that holds until the next tick.
double held_mean(Ticks ticks, double from_s, double to_s);

// The mean rate of a counter that rises evenly between its ticks. Nothing unless they span the
// time.
std::optional<double> counter_rate(Ticks ticks, double from_s, double to_s);

// The time between updates, of which some may have repeated the value. Takes two ticks or more.
double update_period_s(Ticks ticks);

// Whether equally spaced levels rise, fall or step by more than their scatter explains.
bool is_moving(std::span<const double> levels);

}  // namespace infermeter::stats
