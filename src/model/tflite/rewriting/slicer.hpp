#pragma once

#include "model/formats.hpp"

namespace infermeter::tflite_format {

// Returns a copy whose first graph is the signature's, for a runtime or a compiler that cannot
// choose one. Returns nothing if the file serves as it is.
std::optional<MemoryFile> signature_alone(const std::filesystem::path& file,
                                          const std::string& signature);

}  // namespace infermeter::tflite_format
