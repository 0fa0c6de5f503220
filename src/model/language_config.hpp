#pragma once

#include <filesystem>

#include "base/text.hpp"
#include "model/model.hpp"

namespace infermeter {

// These files tell of a decoder what its graph does not. A later one takes precedence.
inline const Row language_config_files{"config.json", "genai_config.json"};

// Reads those beside the model. Throws BadInput for a damaged one.
LanguageFacts read_language_config(const std::filesystem::path& model);

}  // namespace infermeter
