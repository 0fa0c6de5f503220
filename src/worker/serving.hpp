#pragma once

#include <span>

#include "worker/workload.hpp"

namespace infermeter {

// Serves one queue of requests, first come first served, with each of the copies on a thread of
// its own. The response times are left in the first copy's `times`, and are not in the block yet.
Served serve_requests(std::span<Calls* const> copies, const Traffic& traffic);

}  // namespace infermeter
