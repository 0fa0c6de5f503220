#pragma once

#include <optional>

#include "record/point.hpp"

namespace infermeter {

// Short visits seldom meet a calm moment, and the probes miss a neighbour in the caches, so a
// reference network takes turns with them. That is a trouble of shared hosts, and not of boards.
std::optional<Point> reference_network_for(const Point& point);

}  // namespace infermeter
