#pragma once

#include <filesystem>
#include <string>

#include "runtimes/catalogue.hpp"

// The small models of a selftest. Each function writes one into the folder, in a format that the
// runtime reads, and returns its path.
namespace infermeter::selftest {

bool has_sample_models(const RuntimeDeclaration& runtime);

// Its work is in proportion to its layers.
std::string write_chain(const std::filesystem::path& folder, const RuntimeDeclaration& runtime,
                        int layers);

// As an ONNX model it has the operators of a typical image network.
std::string write_varied_model(const std::filesystem::path& folder,
                               const RuntimeDeclaration& runtime);

}  // namespace infermeter::selftest
