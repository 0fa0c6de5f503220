#include "model/model.hpp"

#include <array>

#include "base/error.hpp"
#include "base/files.hpp"
#include "model/onnx/reader.hpp"

namespace infermeter {
namespace {

struct Signature {
  std::size_t offset;
  std::string_view magic;
  std::string_view complaint;
};

// Files that people mistake for a model that can be read.
constexpr auto mistakes = std::to_array<Signature>({
    {0, "version https://git-lfs", "a Git LFS pointer, not the model: run `git lfs pull`"},
    {0, "/annex/objects/", "a git-annex pointer, not the model: run `git annex get`"},
    {4, "TFL3", "a TensorFlow Lite model, and this build reads ONNX only"},
    {4, "ORTM", "in ONNX Runtime's .ort format: give the .onnx file that it was made from"},
    {0, "PK\x03\x04", "a zip archive, such as a PyTorch or Keras file: export the model to ONNX"},
    {0, "\x89HDF", "an HDF5 file, such as a Keras model: export the model to ONNX"},
    {0, "GGUF", "a GGUF file: export the model to ONNX"},
    {8, "{\"", "a safetensors file, which has weights but no graph: export the model to ONNX"},
    {0, "\x1f\x8b", "compressed with gzip: unpack it first"},
    {0, "\x93NUMPY", "a NumPy array, not a model: give it with --input NAME=FILE"},
    {0, "<", "HTML or XML, not an ONNX model: did its download fail?"},
});

}  // namespace

ModelFile read_model(const std::filesystem::path& path) {
  const MappedFile file(path);
  const std::string_view bytes = file.bytes();
  if (bytes.empty()) throw BadInput("{} is empty", path.string());
  for (const Signature& mistake : mistakes) {
    if (bytes.size() > mistake.offset && bytes.substr(mistake.offset).starts_with(mistake.magic)) {
      throw BadInput("{} is {}", path.string(), mistake.complaint);
    }
  }
  ModelFile model = onnx_format::read(path, bytes);
  model.stamps.push_back(file.stamp());
  return model;
}

}  // namespace infermeter
