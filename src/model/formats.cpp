#include "model/model.hpp"

#include <array>

#include "base/digest.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "model/caffe/reader.hpp"
#include "model/ir/reader.hpp"
#include "model/onnx/reader.hpp"
#include "model/ort/reader.hpp"
#include "model/relax/reader.hpp"
#include "model/tflite/reader.hpp"

namespace infermeter {
namespace {

namespace fs = std::filesystem;

struct Magic {
  std::size_t offset;
  std::string_view magic;
  std::string_view complaint;

  bool matches(std::string_view bytes) const {
    return bytes.size() > offset && bytes.substr(offset).starts_with(magic);
  }
};

// Files that people mistake for a model that can be read.
constexpr auto mistakes = std::to_array<Magic>({
    {0, "version https://git-lfs", "a Git LFS pointer, not the model: run `git lfs pull`"},
    {0, "/annex/objects/", "a git-annex pointer, not the model: run `git annex get`"},
    {0, "PK\x03\x04", "a zip archive, such as a PyTorch or Keras file: export the model to ONNX"},
    {0, "\x89HDF", "an HDF5 file, such as a Keras model: export the model to ONNX"},
    {0, "GGUF", "a GGUF file: export the model to ONNX"},
    {8, "{\"", "a safetensors file, which has weights but no graph: export the model to ONNX"},
    {0, "\x1f\x8b", "compressed with gzip: unpack it first"},
    {0, "\x93NUMPY", "a NumPy array, not a model: give it with --input NAME=FILE"},
    {0, "ftrt", "a TensorRT engine: give the ONNX file, with --device tensorrt:0"},
    {0, "ptrt", "a TensorRT engine: give the ONNX file, with --device tensorrt:0"},
});

void refuse_mistakes(const fs::path& path, std::string_view bytes) {
  if (bytes.empty()) throw BadInput("{} is empty", path.string());
  for (const Magic& mistake : mistakes) {
    if (mistake.matches(bytes)) throw BadInput("{} is {}", path.string(), mistake.complaint);
  }
}

// The paths of a model's one or two files.
struct Files {
  fs::path graph;
  std::optional<fs::path> weights;
};

Files files_of(const fs::path& path) {
  const std::string extension = lower_case(path.extension().string());
  const auto sibling = [&](const char* other) {
    const fs::path file = fs::path(path).replace_extension(other);
    return is_symlink(file) || exists(file) ? std::optional(file) : std::nullopt;
  };
  if (extension == ".caffemodel") return {caffe_format::prototxt_for(path), path};
  if (extension == ".prototxt") return {path, sibling(".caffemodel")};
  if (extension == ".xml") return {path, sibling(".bin")};
  if (const auto xml = sibling(".xml"); xml && extension == ".bin") return {*xml, path};
  return {path};
}

// Nothing for ONNX, which has no magic number.
std::optional<ModelFile> read_marked(const fs::path& path, std::string_view bytes,
                                     std::optional<std::string_view> weights,
                                     const std::optional<std::string>& signature) {
  const std::string extension = lower_case(path.extension().string());
  if (Magic{4, "TFL3"}.matches(bytes)) return tflite_format::read(bytes, signature);
  if (Magic{4, "ORTM"}.matches(bytes)) return ort_format::read(path, bytes);
  if (bytes.starts_with("\177ELF")) return relax_format::read_library(bytes);
  if (extension == ".tar") return relax_format::read_archive(path);
  if (extension == ".xml" || without_byte_order_mark(bytes).starts_with("<"))
    return ir_format::read(bytes, weights);
  if (extension == ".prototxt") return caffe_format::read(bytes, weights);
  if (extension == ".tflite") throw BadInput("it is not a TensorFlow Lite model");
  if (extension == ".ort") throw BadInput("it is not a model in ONNX Runtime's format");
  if (extension == ".engine" || extension == ".plan")
    throw BadInput("it is {}", mistakes.back().complaint);
  return std::nullopt;
}

}  // namespace

ModelFile read_model(const fs::path& given, const std::optional<std::string>& signature) {
  const Files files = naming(given, [&] { return files_of(given); });
  const MappedFile graph(files.graph);
  std::vector<std::string_view> parts{graph.bytes()};
  if (files.graph.extension() != ".tar" || !parts[0].starts_with("\x1f\x8b"))
    refuse_mistakes(files.graph, parts[0]);
  std::optional<MappedFile> weights;
  if (files.weights) {
    parts.push_back(weights.emplace(*files.weights).bytes());
    if (mistakes.front().matches(parts[1])) refuse_mistakes(*files.weights, parts[1]);
  }

  std::optional<ModelFile> model = naming(files.graph, [&] {
    return read_marked(files.graph, parts[0], weights ? std::optional(parts[1]) : std::nullopt,
                       signature);
  });
  if (model) {
    model->digest = digest_of(parts);
    model->size_bytes = 0;
    for (const std::string_view part : parts) model->size_bytes += std::ssize(part);
  } else {
    model = onnx_format::read(files.graph, parts[0]);
  }
  if (signature && !model->signature)
    throw BadInput("--signature: {} has no signatures, as only TFLite files do", given.string());
  model->path = files.graph;
  model->weights_path = files.weights;
  model->stamps.push_back(graph.stamp());
  if (weights) model->stamps.push_back(weights->stamp());
  return *model;
}

}  // namespace infermeter
