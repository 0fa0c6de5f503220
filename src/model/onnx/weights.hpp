#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>

#include "base/system/files.hpp"
#include "model/onnx/protos.hpp"

namespace infermeter::onnx_format {

struct WeightScan {
  std::map<std::string, MappedFile> external_files;  // The key is a location in the model.
  std::int64_t subnormals = 0;
};

// Checks that every stored tensor is whole, wherever it lies. Afterwards the small ones are
// inline in `model`, and the large ones have only their shapes. Each one's `doc_string` is a mark
// that only its own copies share. Throws BadInput.
WeightScan scan_and_drop_weights(onnx::ModelProto& model, const std::filesystem::path& folder);

void inline_external_data(onnx::ModelProto& model, const std::filesystem::path& folder);

}  // namespace infermeter::onnx_format
