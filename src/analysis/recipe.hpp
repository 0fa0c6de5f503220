#pragma once

#include <string>

#include "prepare/preparer.hpp"

namespace infermeter {

// Returns Python that loads the point's model at its setting. Its comments have the commands that
// make any file which it needs. Throws BadInput.
std::string recipe_for(const Point& point, const Platform& target, Preparer& preparer);

}  // namespace infermeter
