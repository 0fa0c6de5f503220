#pragma once

#include "base/text.hpp"
#include "model/model.hpp"
#include "model/pieces.hpp"

// To add a model format, declare its reader here and give it a row in formats.cpp.

namespace infermeter {

// A reader gets these contents of a model's one or two files.
struct ModelBytes {
  std::filesystem::path path;
  std::string_view graph;
  std::optional<std::string_view> weights;
  std::optional<std::string> signature;  // Without one, the file's first signature is read.
};

using Reader = ModelFile(const ModelBytes& file);
using OpenSlicer = std::unique_ptr<Slicer>(const std::filesystem::path& file,
                                           const std::optional<std::string>& signature);

// Returns null for a format that cannot be cut into pieces.
OpenSlicer* slicer_for(std::string_view format);

// Names the files that may belong to the model in this file, relative to its folder.
Row companions_of(const std::filesystem::path& file);

// Returns the one model among the names in a folder. Throws BadInput.
std::string sole_model_among(const Row& names, const std::string& folder);

namespace caffe_format {
Reader read;
// Names the prototxt files that may go with a caffemodel, the likeliest first.
Row prototxts_for(const std::filesystem::path& caffemodel);
}  // namespace caffe_format

namespace gguf_format {
Reader read;
}

namespace ir_format {
Reader read;
}

namespace onnx_format {
Reader read;
OpenSlicer open_slicer;
// Names the files of a model's external data. A damaged model has none.
Row external_locations(std::string_view bytes);
}  // namespace onnx_format

namespace ort_format {
Reader read;
}

namespace pte_format {
Reader read;
}

namespace relax_format {
Reader read_library;
Reader read_archive;
}  // namespace relax_format

namespace tflite_format {
Reader read;
OpenSlicer open_slicer;
}  // namespace tflite_format

}  // namespace infermeter
