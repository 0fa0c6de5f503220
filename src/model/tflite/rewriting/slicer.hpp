#pragma once

#include "model/pieces.hpp"

namespace infermeter::tflite_format {

std::unique_ptr<Slicer> open_slicer(const std::filesystem::path& file,
                                    const std::optional<std::string>& signature);

// A copy whose first graph is the signature's, for a runtime or a compiler that cannot choose one.
// Nothing if the file serves as it is.
std::optional<MemoryFile> signature_alone(const std::filesystem::path& file,
                                          const std::string& signature);

}  // namespace infermeter::tflite_format
