#pragma once

#include <cstring>
#include <set>
#include <string_view>

#include "base/error.hpp"
#include "model/graph.hpp"
#include "model/tflite/flat_buffer.hpp"
#include "pte_generated.h"

namespace infermeter::pte_format {

using tflite_format::items;

// Of a method's work only its convolutions and matrix products are read, in their order.
struct Products {
  std::vector<Operator> operators;
  std::set<std::string> precisions;
  std::optional<std::int64_t> layer_batch;
  Count parameters;
  Count other_macs;  // These are unknown if the method has work that cannot be seen.

  // Each value of `result` sums as many products as the weights have for each of their `channels`.
  void add(const std::string& op, const Shape& result, const Shape& weights, std::int64_t channels,
           const std::string& precision);
};

void add_operator(Products& products, const std::string& name,
                  const std::vector<const schema::Value*>& arguments);
void add_xnnpack_delegate(Products& products, std::string_view bytes);

template <typename Stored>
Shape sizes_of(const Stored* tensor) {
  if (tensor == nullptr) throw BadInput("it is damaged: an operator lacks one of its tensors");
  Shape shape;
  for (const auto size : items(tensor->sizes())) shape.push_back(std::max<std::int64_t>(size, 0));
  return shape;
}

// Both files start with headers of little-endian numbers.
template <typename Number>
Number number_at(std::string_view bytes, std::size_t offset) {
  if (bytes.size() < offset + sizeof(Number)) throw BadInput("it is truncated within a header");
  Number number = 0;
  std::memcpy(&number, &bytes[offset], sizeof number);
  return number;
}

template <typename Root>
const Root& verified(std::string_view bytes) {
  flatbuffers::Verifier verifier(
      reinterpret_cast<const std::uint8_t*>(bytes.data()),
      std::min<std::size_t>(bytes.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1));
  if (!verifier.VerifyBuffer<Root>(nullptr)) throw BadInput("it is truncated or damaged");
  return *flatbuffers::GetRoot<Root>(bytes.data());
}

}  // namespace infermeter::pte_format
