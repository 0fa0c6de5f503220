#include "model/ir/constants.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/tensors/elements.hpp"
#include "base/text.hpp"
#include "model/shapes/known_tensor.hpp"

namespace infermeter::ir_format {
namespace {

bool is_uniform(DType dtype, std::string_view bytes) {
  const std::size_t width =
      std::min<std::size_t>(std::max(bits_per_element(dtype) / 8, 1), bytes.size());
  return bytes.starts_with(bytes.substr(width));
}

}  // namespace

void Constants::scan(Layer& layer) {
  if (!file_)
    throw BadInput("its weights are missing: put the .bin file of the same name beside it");
  const std::int64_t offset = parse_integer(layer.attributes["offset"]).value_or(-1);
  const std::int64_t size = parse_integer(layer.attributes["size"]).value_or(-1);
  if (offset < 0 || size < 0)
    throw BadInput("it is damaged: constant '{}' has no place in the .bin file", layer.name);
  if (saturating_sum(offset, size) > std::ssize(*file_)) {
    throw BadInput("its .bin file is too short: it has {} bytes, and constant '{}' needs {}",
                   file_->size(), layer.name, saturating_sum(offset, size));
  }
  const DType dtype = layer.outputs[0].dtype;
  const std::string_view bytes = file_->substr(offset, size);
  const auto [known, is_new] = scans_.try_emplace({offset, size}, Scan{++places_});
  if (is_new) {
    scanned_bytes_ += size;
    if (scanned_bytes_ > 4 * std::ssize(*file_))
      throw BadInput("it is damaged: its constants overlap");
    subnormals_ += count_subnormals(dtype, bytes);
    known->second.is_uniform = is_uniform(dtype, bytes);
  }
  // OpenVINO stores equal bytes once. Zeros or ones are equal by chance, and others by sharing.
  layer.place = known->second.is_uniform ? places_ : known->second.first_place;
  layer.integers = integers_in(dtype, bytes);
  if (dtype == DType::boolean && size == 1) layer.integers = Shape{bytes[0] == 0 ? 0 : 1};
  constexpr std::int64_t most_scales = 8;
  if (element_kind(dtype) != ElementKind::floating || size > byte_size(dtype, {most_scales}))
    return;
  for (std::int64_t i = 0; i < size / byte_size(dtype, {}); ++i)
    layer.reals.push_back(static_cast<double>(element_at(dtype, bytes, i)));
}

}  // namespace infermeter::ir_format
