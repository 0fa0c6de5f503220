#include "base/system/output_file.hpp"

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/system/files.hpp"
#include "base/text.hpp"

namespace infermeter {
namespace {

struct KindOfFile {
  FileKind kind;
  std::string_view title;
  std::string_view ending;
  bool is_text;
  std::size_t offset;
  std::string_view mark;  // Such a file has this at the offset, if infermeter wrote it.
};

// ONNX comes last, since its only mark is the tag of its first field.
constexpr auto kinds_of_file = std::to_array<KindOfFile>({
    {FileKind::store, "an SQLite database", ".db", false, 0, "SQLite format 3"},
    {FileKind::tflite, "a TFLite model", ".tflite", false, 4, "TFL3"},
    {FileKind::library, "a compiled module", ".so", false, 0, "\177ELF"},
    {FileKind::archive, "an archive", ".tar", false, 257, "ustar"},
    {FileKind::archive, "an archive", ".tar", false, 0, "\x1f\x8b"},
    {FileKind::workbook, "a workbook", ".xlsx", false, 0, "PK\x03\x04"},
    {FileKind::trace, "a trace", ".json", true, 0, "{\"displayTimeUnit\""},
    {FileKind::results, "an export in JSON", ".json", true, 0, "{\n  \"schema\""},
    {FileKind::page, "an HTML page", ".htm", true, 0, "<!doctype html"},
    {FileKind::csv, "an export in CSV", ".csv", true, 0, "model,runtime,"},
    {FileKind::predictor, "a predictor", ".predictor", true, 0,
     R"({"format":"infermeter predictor")"},
    {FileKind::onnx, "an ONNX model", ".onnx", false, 0, "\x08"},
});

const KindOfFile& describe_kind(FileKind kind) {
  return *std::ranges::find(kinds_of_file, kind, &KindOfFile::kind);
}

// A spreadsheet may have saved the file again as UTF-16.
bool looks_like_text(std::string_view bytes) {
  return bytes.starts_with("\xff\xfe") ||
         std::ranges::none_of(bytes.substr(0, 512), [](unsigned char c) { return c < '\t'; });
}

}  // namespace

std::optional<FileKind> kind_of_file(std::string_view bytes) {
  for (const KindOfFile& known : kinds_of_file) {
    if (bytes.size() > known.offset && bytes.substr(known.offset).starts_with(known.mark))
      return known.kind;
  }
  return std::nullopt;
}

void require_output(const std::filesystem::path& path, FileKind kind) {
  require_writable_file(path);
  if (!exists(path)) return;
  const MappedFile old(path);
  const KindOfFile& wanted = describe_kind(kind);
  const std::optional<FileKind> found = kind_of_file(old.bytes());
  if (old.bytes().empty() || found == kind) return;
  // Without a mark, the name's ending tells.
  if (!found && lower_case(path.extension().string()).starts_with(wanted.ending) &&
      (!wanted.is_text || looks_like_text(old.bytes())))
    return;
  throw BadInput("{} would overwrite {}, which is {}: name another file, or remove it first",
                 wanted.title, path.string(),
                 found ? describe_kind(*found).title : "a file of another kind");
}

void write_output(const std::filesystem::path& path, FileKind kind, std::string_view bytes) {
  require_output(path, kind);
  write_atomically(path, bytes);
}

}  // namespace infermeter
