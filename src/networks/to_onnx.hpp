#pragma once

#include <cstdint>
#include <memory>

#include "base/system/files.hpp"
#include "model/model.hpp"
#include "networks/builder.hpp"

namespace infermeter::networks {

// This is quick, since it makes no weights.
std::shared_ptr<const Model> structure_of(const Blueprint& blueprint);

// Writes an ONNX file with an open batch dimension. One seed gives the same bytes everywhere.
MemoryFile serialise(const Blueprint& blueprint, std::uint64_t seed);

}  // namespace infermeter::networks
