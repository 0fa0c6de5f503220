#pragma once

#include <optional>
#include <span>

#include "record/record.hpp"

// How the probes' times take the machine's speed out of a latency.
namespace infermeter {

// Records share a history only if their probes are the same loops, weighed in the same way.
constexpr int probes_version = 1;

struct Correction {
  double ratio = 0;  // This is the undisturbed latency over `probe_ms`.
  double probe_ms = 0;
  double memory_probe_ms = 0;
};

// Whether a screening has timed its reference network around any of these rounds.
bool has_reference(std::span<const Round> rounds);

// It is absent if no round has the probes' times. A reference network counts as the only probe.
std::optional<Correction> correction_of(std::span<const Round> rounds);

// Returns how many times slower memory was than it is at calm moments, or 1. Models depend on
// memory in any degree, so this corrects nothing, and only puts a figure in doubt.
double memory_slowdown(double memory_probe_ms, double usual_ms);

}  // namespace infermeter
