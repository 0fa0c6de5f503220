#include "model/tensor_files/array_stream.hpp"

#include <minizip/unzip.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <memory>

#include "base/error.hpp"
#include "base/system/files.hpp"

namespace infermeter {
namespace {

// NumPy itself refuses a header of over 10,000 bytes.
constexpr int bytes_per_read = 1 << 16;

using Archive = std::shared_ptr<void>;

Archive open_archive(const std::filesystem::path& file) {
  unzFile archive = unzOpen64(file.c_str());
  if (archive == nullptr) throw BadInput("it is not a whole .npz or .npy file");
  return {archive, unzClose};
}

// The checksum is known only after the last byte, so the member is closed there.
std::string read_member(const Archive& archive, int most_bytes) {
  std::string bytes(most_bytes, '\0');
  const int count = unzReadCurrentFile(archive.get(), bytes.data(), most_bytes);
  if (count == UNZ_PARAMERROR) return "";
  if (count < 0 || (unzeof(archive.get()) == 1 && unzCloseCurrentFile(archive.get()) != UNZ_OK))
    throw BadInput("it is damaged");
  bytes.resize(count);
  return bytes;
}

}  // namespace

Row arrays_in(const std::filesystem::path& file) {
  if (MappedFile(file).bytes().starts_with(npy_magic)) return {""};
  if (MappedFile(file).bytes().starts_with("PK\5\6")) return {};
  const Archive archive = open_archive(file);
  Row names;
  for (int status = unzGoToFirstFile(archive.get()); status == UNZ_OK;
       status = unzGoToNextFile(archive.get())) {
    std::array<char, 4096> name{};
    unzGetCurrentFileInfo64(archive.get(), nullptr, name.data(), name.size() - 1, nullptr, 0,
                            nullptr, 0);
    if (const std::string member = name.data(); member.ends_with(".npy"))
      names.push_back(member.substr(0, member.rfind('.')));
  }
  return names;
}

ArrayStream::ArrayStream(const std::filesystem::path& file, const std::string& name) {
  if (name.empty()) {
    read_ = [stream = std::make_shared<std::ifstream>(file, std::ios::binary)](int most_bytes) {
      std::string bytes(most_bytes, '\0');
      bytes.resize(stream->read(bytes.data(), most_bytes).gcount());
      return bytes;
    };
  } else {
    const Archive archive = open_archive(file);
    if (unzLocateFile(archive.get(), (name + ".npy").c_str(), 1) != UNZ_OK ||
        unzOpenCurrentFile(archive.get()) != UNZ_OK)
      throw BadInput("it cannot be unpacked");
    read_ = [archive](int most_bytes) { return read_member(archive, most_bytes); };
  }
  buffer_ = read_(bytes_per_read);
  if (!buffer_.starts_with(npy_magic)) throw BadInput("it is not a NumPy array");
  header_ = parse_npy_header(buffer_);
  taken_ = static_cast<std::int64_t>(header_.length);
}

// A damaged header may promise any size, so the bytes come before the room for them.
std::string ArrayStream::take(std::int64_t bytes) {
  while (std::ssize(buffer_) - taken_ < bytes) {
    buffer_.erase(0, std::exchange(taken_, 0));
    const std::string more = read_(bytes_per_read);
    if (more.empty()) throw BadInput("it is truncated");
    buffer_ += more;
  }
  return buffer_.substr(std::exchange(taken_, taken_ + bytes), bytes);
}

Tensor ArrayStream::next_rows(std::int64_t count) {
  // The rows of such an array, as pandas gives them, are scattered over all of it.
  if (header_.column_major) {
    buffer_ = to_row_major(take(header_.stored_bytes()), header_);
    taken_ = 0;
    header_.column_major = false;
  }
  NpyHeader rows = header_;
  rows.shape.at(0) = count;
  return decode_npy(rows, take(rows.stored_bytes()));
}

Tensor ArrayStream::whole() { return decode_npy(header_, take(header_.stored_bytes())); }

}  // namespace infermeter
