#pragma once

#include <optional>
#include <span>

// A signal is a sensor's value over time, known by the moments at which it changed.
namespace infermeter::stats {

struct Tick {
  double time_s = 0;
  double value = 0;
};
using Ticks = std::span<const Tick>;

// Returns the mean between two times of a value that holds until the next tick.
double held_mean(Ticks ticks, double from_s, double to_s);

// Returns the mean rate of a counter that rises evenly between ticks, if those span the time.
std::optional<double> counter_rate(Ticks ticks, double from_s, double to_s);

// Estimates the time between updates from two or more ticks. An update may repeat the value.
double update_period_s(Ticks ticks);

// Tells whether equally spaced levels rise, fall or step by more than their scatter explains.
bool is_moving(std::span<const double> levels);

}  // namespace infermeter::stats
