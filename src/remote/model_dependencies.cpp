#include "remote/model_dependencies.hpp"

#include <array>
#include <cstdint>
#include <optional>

#include "base/error.hpp"

namespace infermeter::remote {
namespace {

enum class Message { model, training, function, graph, node, attribute, sparse, tensor, entry };

struct Nesting {
  Message outer;
  std::uint32_t field;
  Message inner;
};

// Every way from a model to a tensor, with the field numbers of onnx.proto.
constexpr auto nestings = std::to_array<Nesting>({
    {Message::model, 7, Message::graph},         {Message::model, 20, Message::training},
    {Message::model, 25, Message::function},     {Message::training, 1, Message::graph},
    {Message::training, 2, Message::graph},      {Message::function, 7, Message::node},
    {Message::function, 11, Message::attribute}, {Message::graph, 1, Message::node},
    {Message::graph, 5, Message::tensor},        {Message::graph, 15, Message::sparse},
    {Message::node, 5, Message::attribute},      {Message::attribute, 5, Message::tensor},
    {Message::attribute, 6, Message::graph},     {Message::attribute, 10, Message::tensor},
    {Message::attribute, 11, Message::graph},    {Message::attribute, 22, Message::sparse},
    {Message::attribute, 23, Message::sparse},   {Message::sparse, 1, Message::tensor},
    {Message::sparse, 2, Message::tensor},       {Message::tensor, 13, Message::entry},
});

std::optional<std::uint64_t> take_varint(std::string_view& bytes) {
  std::uint64_t value = 0;
  for (int shift = 0; shift < 70 && !bytes.empty(); shift += 7) {
    const auto byte = static_cast<std::uint8_t>(bytes.front());
    bytes.remove_prefix(1);
    value |= std::uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) return value;
  }
  return std::nullopt;
}

// It stops only where protobuf would refuse the whole file.
template <typename Visit>
void for_each_delimited_field(std::string_view bytes, Visit visit) {
  enum WireType { varint, fixed64, delimited, group_start, group_end, fixed32 };
  while (const auto tag = take_varint(bytes)) {
    const std::uint64_t type = *tag & 7U;
    std::optional<std::uint64_t> size = 0;
    if (type == varint && !take_varint(bytes)) return;
    if (type == fixed64) size = 8;
    if (type == fixed32) size = 4;
    if (type == delimited) size = take_varint(bytes);
    if (*tag == 0 || type > fixed32 || !size || *size > bytes.size()) return;
    if (type == delimited) visit(static_cast<std::uint32_t>(*tag) >> 3U, bytes.substr(0, *size));
    bytes.remove_prefix(*size);
  }
}

void collect(Message message, std::string_view bytes, int depth, ModelDependencies& found) {
  constexpr int deepest = 1000;
  if (depth > deepest) throw Failure("the model is nested more than {} deep", deepest);
  bool is_location = false;
  std::set<std::string> values;
  for_each_delimited_field(bytes, [&](std::uint32_t field, std::string_view value) {
    if (message == Message::node && field == 4) found.has_compiled_code |= value == "EPContext";
    if (message == Message::entry && field == 1) is_location |= value == "location";
    if (message == Message::entry && field == 2) values.emplace(value);
    for (const Nesting& nesting : nestings) {
      if (nesting.outer == message && nesting.field == field)
        collect(nesting.inner, value, depth + 1, found);
    }
  });
  if (is_location) found.external_data.merge(values);
}

}  // namespace

ModelDependencies dependencies_of(std::string_view model) {
  ModelDependencies found;
  collect(Message::model, model, 0, found);
  return found;
}

}  // namespace infermeter::remote
