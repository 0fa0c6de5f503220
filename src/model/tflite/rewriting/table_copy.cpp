#include "model/tflite/rewriting/table_copy.hpp"

#include <bit>

#include "base/error.hpp"

namespace infermeter::tflite_format {
namespace {

flatbuffers::voffset_t slot_of(std::size_t field) {
  return flatbuffers::FieldIndexToOffset(static_cast<flatbuffers::voffset_t>(field));
}

template <typename T>
void add_number(flatbuffers::FlatBufferBuilder& builder, std::size_t field,
                std::string_view bytes) {
  T value{};
  bytes.copy(reinterpret_cast<char*>(&value), sizeof value);
  builder.AddElement(slot_of(field), value);
}

}  // namespace

RawTable::RawTable(std::string_view file, std::size_t at) : file_(file), at_(at) {
  const std::size_t index = at - read<std::int32_t>(at);
  size_ = read<std::uint16_t>(index + 2);
  for (std::size_t entry = 4; entry < read<std::uint16_t>(index); entry += 2)
    places_.push_back(read<std::uint16_t>(index + entry));
}

std::string_view RawTable::bytes(std::size_t at, std::size_t size) const {
  if (at > file_.size() || size > file_.size() - at)
    throw BadInput("it is damaged: a part of it lies outside the file");
  return file_.substr(at, size);
}

std::string_view RawTable::scalar(std::size_t field) const {
  std::size_t end = std::max<std::size_t>(size_, places_[field] + 1);
  for (const std::size_t other : places_) {
    if (other > places_[field]) end = std::min(end, other);
  }
  return bytes(at_ + places_[field],
               std::bit_floor(std::min<std::size_t>(end - places_[field], 8)));
}

std::string_view RawTable::list(std::size_t field, std::size_t element_size) const {
  if (!has(field)) return {};
  const std::size_t start = target_of(at_ + places_[field]);
  return bytes(start + 4, read<std::uint32_t>(start) * element_size);
}

std::vector<RawTable> RawTable::tables(std::size_t field) const {
  const std::string_view offsets = list(field, 4);
  std::vector<RawTable> all;
  for (std::size_t i = 0; i < offsets.size(); i += 4)
    all.emplace_back(file_, target_of(offsets.data() - file_.data() + i));
  return all;
}

Offset add_list(flatbuffers::FlatBufferBuilder& builder, std::string_view bytes,
                std::size_t element_size, std::size_t alignment) {
  builder.TrackMinAlign(alignment);
  builder.PreAlign(bytes.size(), alignment);
  builder.StartVector(bytes.size() / element_size, element_size);
  if (!bytes.empty())
    builder.PushBytes(reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size());
  return builder.EndVector(bytes.size() / element_size);
}

Offset copy_table(flatbuffers::FlatBufferBuilder& builder, const RawTable& table,
                  std::string_view layout, Changes changes) {
  for (std::size_t field = 0; field < layout.size(); ++field) {
    if (layout[field] == '.' || !table.has(field) || changes.offsets.contains(field)) continue;
    const std::size_t size = layout[field] == 's' ? 1 : layout[field] - '0';
    const std::string_view bytes = table.list(field, size);
    changes.offsets[field] = layout[field] == 's'
                                 ? builder.CreateString(bytes.data(), bytes.size()).Union()
                                 : add_list(builder, bytes, size, size);
  }
  const flatbuffers::uoffset_t start = builder.StartTable();
  for (std::size_t field = 0; field < table.fields(); ++field) {
    if (!table.has(field) || changes.offsets.contains(field) || changes.numbers.contains(field))
      continue;
    const std::string_view bytes = table.scalar(field);
    if (bytes.size() == 1) add_number<std::uint8_t>(builder, field, bytes);
    if (bytes.size() == 2) add_number<std::uint16_t>(builder, field, bytes);
    if (bytes.size() == 4) add_number<std::uint32_t>(builder, field, bytes);
    if (bytes.size() == 8) add_number<std::uint64_t>(builder, field, bytes);
  }
  for (const auto& [field, offset] : changes.offsets) builder.AddOffset(slot_of(field), offset);
  for (const auto& [field, number] : changes.numbers) builder.AddElement(slot_of(field), number);
  return builder.EndTable(start);
}

}  // namespace infermeter::tflite_format
