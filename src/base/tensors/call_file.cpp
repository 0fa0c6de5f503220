#include "base/tensors/call_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cstring>

#include "base/error.hpp"
#include "base/json.hpp"

namespace infermeter {
namespace {

constexpr std::int64_t number_bytes = sizeof(std::int64_t);

[[noreturn]] void throw_damaged_calls() { throw Failure("the copy of the data is damaged"); }

}  // namespace

CallWriter::CallWriter(const std::filesystem::path& file)
    : path_(file), file_(file, std::ios::binary) {
  put(0);
}

void CallWriter::put(std::string_view bytes) {
  if (!file_.write(bytes.data(), std::ssize(bytes)).flush())
    throw Failure("cannot write in {}: {}; name another folder in INFERMETER_CACHE",
                  path_.parent_path().parent_path().string(), system_error_text());
  digester_.add(bytes);
  length_ += std::ssize(bytes);
}

void CallWriter::put(std::int64_t number) {
  put({reinterpret_cast<const char*>(&number), sizeof number});
}

void CallWriter::add(const StoredCall& call) {
  Json header{{"batch", call.batch},
              {"samples", call.samples},
              {"labels", call.labels},
              {"tensors", Json::array()}};
  for (const auto& [spec, bytes, strings] : call.tensors)
    header["tensors"].push_back(
        {{"spec", spec}, {"bytes", bytes.view().size()}, {"strings", strings}});
  const std::string text = json_text(header);
  offsets_.push_back(length_);
  put(std::ssize(text));
  put(text);
  for (const Tensor& tensor : call.tensors) put(tensor.bytes.view());
}

std::string CallWriter::finish(const std::vector<std::int64_t>& order) {
  for (std::size_t i = 0; i < offsets_.size(); ++i) put(offsets_.at(order.empty() ? i : order[i]));
  put(std::ssize(offsets_));
  return digester_.digest();
}

CallReader::CallReader(const std::filesystem::path& file)
    : file_(open(file.c_str(), O_RDONLY | O_CLOEXEC)),
      length_(lseek(file_.get(), 0, SEEK_END)),
      calls_(number_at(length_ - number_bytes)) {
  if (calls_ < 1 || calls_ > length_ / number_bytes) throw_damaged_calls();
}

std::string CallReader::bytes_at(std::int64_t offset, std::int64_t count) const {
  if (offset < 0 || count < 0 || count > length_ - offset) throw_damaged_calls();
  std::string bytes(count, '\0');
  if (pread(file_.get(), bytes.data(), count, offset) != count) throw_damaged_calls();
  return bytes;
}

std::int64_t CallReader::number_at(std::int64_t offset) const {
  std::int64_t number = 0;
  std::memcpy(&number, bytes_at(offset, number_bytes).data(), number_bytes);
  return number;
}

StoredCall CallReader::at(std::int64_t position) const try {
  std::int64_t offset = number_at(length_ - (calls_ + 1 - position % calls_) * number_bytes);
  const std::int64_t header_bytes = number_at(offset);
  const Json header = parse_json(bytes_at(offset + number_bytes, header_bytes));
  offset += number_bytes + header_bytes;
  StoredCall call{{}, header.at("batch"), header.at("samples"), header.at("labels")};
  for (const Json& tensor : header.at("tensors")) {
    const std::int64_t bytes = tensor.at("bytes");
    call.tensors.push_back(
        {tensor.at("spec"), Blob(bytes_at(offset, bytes)), tensor.at("strings")});
    offset += bytes;
  }
  return call;
} catch (const Json::exception&) {
  throw_damaged_calls();
}

}  // namespace infermeter
