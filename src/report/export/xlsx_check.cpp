#include <array>
#include <memory>
#include <string>

#include <minizip/unzip.h>

#include "base/text.hpp"
#include "report/export/xlsx_parts.hpp"

namespace infermeter {
namespace {

// A part may have gigabytes, so only its two ends are kept.
bool is_whole_part(unzFile package) {
  constexpr std::size_t kept_bytes = 256;
  if (unzOpenCurrentFile(package) != UNZ_OK) return false;
  std::string head;
  std::string tail;
  std::array<char, 1 << 16> chunk{};
  for (int size = 0; (size = unzReadCurrentFile(package, chunk.data(), chunk.size())) > 0;) {
    tail.append(chunk.data(), size);
    if (head.empty()) head = tail.substr(0, kept_bytes);
    if (tail.size() > kept_bytes) tail.erase(0, tail.size() - kept_bytes);
  }
  // The root follows the XML declaration.
  const std::size_t root = head.find('<', 1);
  if (unzCloseCurrentFile(package) != UNZ_OK || root == std::string::npos) return false;
  const std::string name = head.substr(root + 1, head.find_first_of(" >", root) - root - 1);
  return trimmed(tail).ends_with("</" + name + ">");
}

}  // namespace

bool is_whole_workbook(const std::filesystem::path& file) {
  const std::unique_ptr<void, int (*)(unzFile)> package(unzOpen64(file.c_str()), unzClose);
  if (!package) return false;
  int status = unzGoToFirstFile(package.get());
  while (status == UNZ_OK && is_whole_part(package.get())) status = unzGoToNextFile(package.get());
  return status == UNZ_END_OF_LIST_OF_FILE;
}

}  // namespace infermeter
