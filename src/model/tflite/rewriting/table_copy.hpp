#pragma once

#include <flatbuffers/flatbuffers.h>

#include <map>
#include <string_view>

// Copies a flat buffer's tables without their whole schema: all that a copy must know of a table is
// which of its fields lead elsewhere.
namespace infermeter::tflite_format {

// A RawTable checks every read, since the verifier skips what tflite.fbs leaves out. Its methods
// throw BadInput.
class RawTable {
 public:
  RawTable(std::string_view file, std::size_t at);
  RawTable(std::string_view file, const void* table)
      : RawTable(file, static_cast<const char*>(table) - file.data()) {}

  std::size_t fields() const { return places_.size(); }
  bool has(std::size_t field) const { return field < fields() && places_[field] != 0; }
  // Returns the field's bytes with any padding that follows them, up to eight.
  std::string_view scalar(std::size_t field) const;
  template <typename T>
  T number(std::size_t field) const {
    return has(field) ? read<T>(at_ + places_[field]) : T{};
  }
  // These two return nothing for an absent field.
  std::string_view list(std::size_t field, std::size_t element_size) const;
  std::vector<RawTable> tables(std::size_t field) const;
  RawTable table(std::size_t field) const { return {file_, target_of(at_ + places_.at(field))}; }

 private:
  std::string_view bytes(std::size_t at, std::size_t size) const;
  std::size_t target_of(std::size_t at) const { return at + read<std::uint32_t>(at); }
  template <typename T>
  T read(std::size_t at) const {
    T value{};
    bytes(at, sizeof value).copy(reinterpret_cast<char*>(&value), sizeof value);
    return value;
  }

  std::string_view file_;
  std::size_t at_;
  std::size_t size_ = 0;
  std::vector<std::uint16_t> places_;
};

using Offset = flatbuffers::Offset<void>;

// A copy has these in place of the original's fields. A null offset drops a field.
struct Changes {
  std::map<std::size_t, Offset> offsets;
  std::map<std::size_t, std::int32_t> numbers;
};

// `layout` has a character for each field: the size of a list's elements, 's' for a string, and '.'
// for a number, as are all fields beyond it. A field that is a table must be among the changes.
Offset copy_table(flatbuffers::FlatBufferBuilder& builder, const RawTable& table,
                  std::string_view layout, Changes changes = {});

Offset add_list(flatbuffers::FlatBufferBuilder& builder, std::string_view bytes,
                std::size_t element_size, std::size_t alignment);

}  // namespace infermeter::tflite_format
