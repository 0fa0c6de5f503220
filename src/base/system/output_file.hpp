#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

// These functions write the files that users ask for. None replaces a file of another kind, since a
// slip such as `--trace a.onnx b.onnx` would cost the user a model.
namespace infermeter {

enum class FileKind {
  store,
  onnx,
  tflite,
  library,
  archive,
  workbook,
  trace,
  results,
  page,
  csv,
  predictor
};

// Returns the kind that a file's first bytes show, if they show one.
std::optional<FileKind> kind_of_file(std::string_view bytes);

// Throws BadInput unless the file can be written, and is absent, empty or of this kind.
void require_output(const std::filesystem::path& path, FileKind kind);
// Checks as `require_output` does, and writes atomically.
void write_output(const std::filesystem::path& path, FileKind kind, std::string_view bytes);

}  // namespace infermeter
