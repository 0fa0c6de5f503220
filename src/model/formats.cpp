#include "model/formats.hpp"

#include <algorithm>
#include <array>

#include "base/digest.hpp"
#include "base/error.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"
#include "model/language_config.hpp"

namespace infermeter {
namespace {

namespace fs = std::filesystem;

struct Magic {
  std::size_t offset = 0;
  std::string_view magic;
  std::string_view description;  // An error describes such a file with these words.

  bool matches(std::string_view bytes) const {
    return !magic.empty() && bytes.size() > offset && bytes.substr(offset).starts_with(magic);
  }
};

// A file is of the first format whose magic or extension it has. If the magic has a description,
// the extension alone is not enough.
struct Format {
  std::string_view name;
  std::string_view extension;
  Magic magic;
  Reader* read;
  OpenSlicer* open_slicer = nullptr;
  std::string_view weights_extension;  // The weights lie in a second file with this extension.
  Row (*graphs_for)(const fs::path& weights) = nullptr;  // By default the stems are equal.
};

// ONNX has no magic number, so it comes last and takes every other file.
constexpr auto formats = std::to_array<Format>({
    {"tflite",
     ".tflite",
     {4, "TFL3", "a TensorFlow Lite model"},
     tflite_format::read,
     tflite_format::open_slicer},
    {"ort", ".ort", {4, "ORTM", "a model in ONNX Runtime's format"}, ort_format::read},
    {"gguf", ".gguf", {0, "GGUF", "a GGUF file"}, gguf_format::read},
    {"pte", ".pte", {4, "ET12", "an ExecuTorch program"}, pte_format::read, nullptr, ".ptd"},
    {"tvm-so", "", {0, "\177ELF", "a compiled module"}, relax_format::read_library},
    {"tvm-tar", ".tar", {}, relax_format::read_archive},
    {"openvino", ".xml", {0, "<"}, ir_format::read, nullptr, ".bin"},
    {"caffe",
     ".prototxt",
     {},
     caffe_format::read,
     nullptr,
     ".caffemodel",
     caffe_format::prototxts_for},
    {"onnx", ".onnx", {}, onnx_format::read, onnx_format::open_slicer},
});

// People mistake these files for a model that can be read.
constexpr auto mistakes = std::to_array<Magic>({
    {0, "version https://git-lfs", "a Git LFS pointer, not the model: run `git lfs pull`"},
    {0, "/annex/objects/", "a git-annex pointer, not the model: run `git annex get`"},
    {0, "PK\x03\x04", "a zip archive, such as a PyTorch or Keras file: export the model to ONNX"},
    {0, "\x89HDF", "an HDF5 file, such as a Keras model: export the model to ONNX"},
    {8, "{\"", "a safetensors file, which has weights but no graph: export the model to ONNX"},
    {0, "\x1f\x8b", "compressed with gzip: unpack it first"},
    {0, "\x93NUMPY", "a NumPy array, not a model: give it with --input NAME=FILE"},
    {0, "ftrt", "a TensorRT engine: give the ONNX file, with --device tensorrt:0"},
    {0, "ptrt", "a TensorRT engine: give the ONNX file, with --device tensorrt:0"},
});

void refuse_mistakes(const fs::path& path, std::string_view bytes) {
  if (bytes.empty()) throw BadInput("{} is empty", path.string());
  for (const Magic& mistake : mistakes) {
    if (mistake.matches(bytes)) throw BadInput("{} is {}", path.string(), mistake.description);
  }
}

struct Files {
  fs::path graph;
  std::optional<fs::path> weights;
};

// A format of two files has a partner for each of them.
struct Partner {
  Row names;  // It has one of these.
  bool is_graph = false;
  bool is_needed = false;
};

std::optional<Partner> partner_of(const fs::path& path) {
  const std::string extension = lower_case(path.extension().string());
  const auto ending_in = [&](std::string_view other) {
    return Row{path.filename().replace_extension(other)};
  };
  for (const Format& format : formats) {
    if (format.weights_extension.empty()) continue;
    if (extension == format.extension) return Partner{ending_in(format.weights_extension)};
    if (extension != format.weights_extension) continue;
    if (format.graphs_for != nullptr) return Partner{format.graphs_for(path), true, true};
    return Partner{ending_in(format.extension), true};
  }
  return std::nullopt;
}

Files files_of(const fs::path& path) {
  const Partner partner = partner_of(path).value_or(Partner{});
  for (const std::string& name : partner.names) {
    const fs::path file = path.parent_path() / name;
    if (is_symlink(file) || exists(file))
      return partner.is_graph ? Files{file, path} : Files{path, file};
  }
  if (partner.is_needed)
    throw BadInput("it has only weights, and needs beside it {}", join(partner.names, " or "));
  return {path};
}

const Format& format_of(const ModelBytes& file) {
  const std::string extension = lower_case(file.path.extension().string());
  const Format* misnamed = nullptr;
  for (const Format& format : formats) {
    if (format.magic.matches(without_byte_order_mark(file.graph))) return format;
    if (extension.empty() || extension != format.extension) continue;
    if (format.magic.description.empty()) return format;
    misnamed = &format;
  }
  if (misnamed != nullptr) throw BadInput("it is not {}", misnamed->magic.description);
  if (extension == ".engine" || extension == ".plan")
    throw BadInput("it is {}", mistakes.back().description);
  return formats.back();
}

}  // namespace

OpenSlicer* slicer_for(std::string_view format) {
  const auto* known = std::ranges::find(formats, format, &Format::name);
  return known == formats.end() ? nullptr : known->open_slicer;
}

Row companions_of(const fs::path& file) {
  const MappedFile graph(file);
  const std::optional<Partner> partner = partner_of(file);
  Row names = partner ? partner->names : onnx_format::external_locations(graph.bytes());
  if (contains(graph.bytes(), "past_key_values."))
    names.insert(names.end(), language_config_files.begin(), language_config_files.end());
  return names;
}

std::string sole_model_among(const Row& names, const std::string& folder) {
  Row models;
  for (const std::string& name : names) {
    const std::string extension = lower_case(fs::path(name).extension().string());
    if (!extension.empty() && std::ranges::count(formats, extension, &Format::extension) > 0)
      models.push_back(name);
  }
  // OpenVINO's exporter puts these two beside a language model.
  if (has(models, "openvino_model.xml")) {
    std::erase(models, "openvino_tokenizer.xml");
    std::erase(models, "openvino_detokenizer.xml");
  }
  if (models.size() == 1) return models.front();
  throw BadInput("{} is a folder with {}", folder,
                 models.empty() ? "no model in it" : "several models; name one of " + join(models));
}

fs::path model_file_at(const fs::path& path) {
  if (!is_directory(path)) return path;
  const auto name_of = [](const fs::path& entry) { return entry.filename().string(); };
  return path / sole_model_among(transformed(entries_of(path), name_of), path);
}

ModelFile read_model(const fs::path& given, const std::optional<std::string>& signature) {
  const Files files = naming(given, [&] { return files_of(given); });
  const MappedFile graph(files.graph);
  ModelBytes file{.path = files.graph, .graph = graph.bytes(), .signature = signature};
  if (file.path.extension() != ".tar" || !file.graph.starts_with("\x1f\x8b"))
    refuse_mistakes(file.path, file.graph);
  std::optional<MappedFile> weights;
  if (files.weights) {
    file.weights = weights.emplace(*files.weights).bytes();
    if (mistakes.front().matches(*file.weights)) refuse_mistakes(*files.weights, *file.weights);
  }

  const Format& format = *naming(file.path, [&] { return &format_of(file); });
  ModelFile model;
  if (&format == &formats.back()) {
    // Only ONNX's reader knows all files of its model, so it digests them and names them itself.
    model = format.read(file);
  } else {
    model = naming(file.path, [&] { return format.read(file); });
    model.digest = digest_of({file.graph, file.weights.value_or("")});
    model.size_bytes = std::ssize(file.graph) + std::ssize(file.weights.value_or(""));
  }
  if (signature && !model.signature)
    throw BadInput("--signature: {} has no signatures, as only TFLite and ExecuTorch files do",
                   given.string());
  model.format = format.name;
  model.path = files.graph;
  model.weights_path = files.weights;
  model.stamps.push_back(graph.stamp());
  if (weights) model.stamps.push_back(weights->stamp());
  return model;
}

}  // namespace infermeter
