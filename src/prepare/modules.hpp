#pragma once

#include <optional>
#include <string>

#include "model/flow.hpp"

namespace infermeter {

// Returns the module of the source code that a node came from, as "encoder/layer.0/attention", if
// the exporter left a trace of it.
std::optional<std::string> module_of(const Flow& flow, std::size_t node);

}  // namespace infermeter
