#pragma once

#include "plan/grid.hpp"

namespace infermeter {

// Gives each point that generates both --prompt and --generate, so that its record names them. If
// any point of the grid generates, so does every model that takes a prompt, at the same defaults.
void settle_token_counts(Grid& grid, Preparer& preparer);

}  // namespace infermeter
