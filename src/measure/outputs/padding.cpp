#include "measure/outputs/padding.hpp"

#include <algorithm>

#include "base/tensors/elements.hpp"
#include "base/text.hpp"

namespace infermeter {
namespace {

// Whether each sample's real positions are all at its start, or with `or_at_end` all at one end.
bool is_padded_at_one_end(const PaddingMask& mask, bool or_at_end) {
  for (std::int64_t sample = 0; sample < mask.samples; ++sample) {
    const auto first = mask.is_real.begin() + sample * mask.length;
    const auto last = first + mask.length;
    const bool at_start = *first && std::is_sorted(first, last, std::greater());
    if (!at_start && !(or_at_end && std::is_sorted(first, last))) return false;
  }
  return true;
}

bool is_tokens(const TensorSpec& spec, std::int64_t samples) {
  return is_integer(spec.dtype) && spec.shape.size() == 2 && spec.shape[0] == samples;
}

std::optional<PaddingMask> as_mask(const Tensor& tensor, const std::vector<InputPlan>& inputs) {
  const Shape& shape = tensor.spec.shape;
  if (shape.size() < 2 || element_count(shape) != shape.front() * shape.back()) return std::nullopt;
  const std::string name = lower_case(tensor.spec.name);
  const std::vector<Number> values = numbers_of(tensor);
  // Such a mask is added to the scores, so that a softmax ignores the padding.
  const bool is_additive = std::ranges::min(values) <= -1000;
  if (!std::ranges::all_of(values, [&](Number value) {
        return value == 0 || (is_additive ? value <= -1000 : value == 1);
      }))
    return std::nullopt;
  // A "padding mask" marks the padding in PyTorch and the rest in Keras, but both pad at the end.
  const Number real = is_additive ? 0 : contains(name, "pad") ? values.front() : 1;
  PaddingMask mask{shape.front(), shape.back()};
  for (const Number value : values) mask.is_real.push_back(value == real);
  // Converters lose names, and then a mask is known by lying beside tokens of its shape.
  const bool has_tokens = std::ranges::any_of(inputs, [&](const InputPlan& other) {
    const TensorSpec& spec = other.tensor.spec;
    return spec.name != tensor.spec.name && is_tokens(spec, mask.samples) && spec.shape == shape;
  });
  const bool is_named = contains(name, "mask");
  const bool is_mask = (is_named && (contains(name, "attention") || contains(name, "attn"))) ||
                       ((is_named || has_tokens) && is_padded_at_one_end(mask, is_named));
  return is_mask ? std::optional(mask) : std::nullopt;
}

// The padded length is that of tokens or audio, or else one that the longest sample fills.
std::optional<PaddingMask> as_lengths(const Tensor& tensor, const std::vector<InputPlan>& inputs) {
  const TensorSpec& spec = tensor.spec;
  if (!is_integer(spec.dtype) || spec.shape.size() != 1 || !matches("*len*", spec.name))
    return std::nullopt;
  const std::vector<Number> lengths = numbers_of(tensor);
  const auto longest = static_cast<std::int64_t>(std::ranges::max(lengths));
  for (const InputPlan& other : inputs) {
    const Shape& shape = other.tensor.spec.shape;
    if (shape.size() < 2 || std::ranges::count(shape, spec.shape[0]) == 0) continue;
    PaddingMask mask{spec.shape[0], shape.size() == 2 ? shape[1] : longest};
    if (mask.length < longest || std::ranges::count(shape, mask.length) == 0) continue;
    for (const Number length : lengths) {
      for (std::int64_t i = 0; i < mask.length; ++i) mask.is_real.push_back(i < length);
    }
    return mask;
  }
  return std::nullopt;
}

// A decoder's mask covers its cache too, and the new tokens are its last positions.
PaddingMask last_positions(const PaddingMask& mask, std::int64_t length) {
  PaddingMask last{mask.samples, length};
  for (std::int64_t i = 0; i < std::ssize(mask.is_real); ++i) {
    if (i % mask.length >= mask.length - length) last.is_real.push_back(mask.is_real[i]);
  }
  return last;
}

std::int64_t stride_of(const Shape& shape, std::size_t axis) {
  return element_count({shape.begin() + static_cast<std::ptrdiff_t>(axis) + 1, shape.end()});
}

}  // namespace

std::vector<PaddingMask> padding_masks(const std::vector<InputPlan>& inputs) {
  std::vector<PaddingMask> masks;
  std::vector<PaddingMask> less_likely;
  for (const InputPlan& input : inputs) {
    const Tensor& tensor = input.tensor;
    if (input.fill != Fill::given || !is_numeric(tensor.spec.dtype) || tensor.bytes.view().empty())
      continue;
    auto mask =
        tensor.spec.shape.size() == 1 ? as_lengths(tensor, inputs) : as_mask(tensor, inputs);
    if (!mask) continue;
    const bool is_of_encoder = matches("*encoder*", tensor.spec.name);
    (is_of_encoder ? less_likely : masks).push_back(*mask);
    for (const InputPlan& other : inputs) {
      const TensorSpec& spec = other.tensor.spec;
      if (!is_of_encoder && is_tokens(spec, mask->samples) && spec.shape[1] < mask->length &&
          !matches("*decoder*", spec.name))
        masks.push_back(last_positions(*mask, spec.shape[1]));
    }
  }
  masks.insert(masks.end(), less_likely.begin(), less_likely.end());
  return masks;
}

SampleLayout::SampleLayout(const Shape& shape, const OutputPlan& plan, std::int64_t batch,
                           const std::vector<PaddingMask>& masks) {
  if (std::ranges::any_of(masks,
                          [&](const PaddingMask& mask) { return follow(shape, plan, mask); }))
    return;
  const auto axis = std::ranges::find(shape, masks.empty() ? batch : masks[0].samples);
  if (axis == shape.end()) return;
  samples_ = *axis;
  sample_stride_ = stride_of(shape, axis - shape.begin());
}

// An axis of the mask's length may be another by chance. Where the plan does not say which axes
// may be positions, only the first one counts.
bool SampleLayout::follow(const Shape& shape, const OutputPlan& plan, const PaddingMask& mask) {
  const std::size_t batch_axis = std::ranges::find(shape, mask.samples) - shape.begin();
  const auto may_be_positions = [&](std::size_t axis) {
    return plan.position_axes ? std::ranges::count(*plan.position_axes, axis) > 0
                              : position_strides_.empty();
  };
  for (std::size_t axis = 0; batch_axis < shape.size() && axis < shape.size(); ++axis) {
    if (axis == batch_axis || shape[axis] != mask.length || !may_be_positions(axis)) continue;
    position_strides_.push_back(stride_of(shape, axis));
    sample_stride_ = stride_of(shape, batch_axis);
  }
  // Some models give one row for each position of the whole batch.
  if (!has_padding() && !shape.empty() && shape[0] == std::ssize(mask.is_real) &&
      shape[0] != mask.samples && may_be_positions(0)) {
    position_strides_.push_back(stride_of(shape, 0));
    sample_stride_ = stride_of(shape, 0) * mask.length;
  }
  if (!has_padding()) return false;
  samples_ = mask.samples;
  mask_ = mask;
  return true;
}

std::optional<std::int64_t> SampleLayout::sample_at(std::int64_t element) const {
  const std::int64_t sample = element / sample_stride_ % samples_;
  for (const std::int64_t stride : position_strides_) {
    if (!mask_.is_real[sample * mask_.length + element / stride % mask_.length])
      return std::nullopt;
  }
  return sample;
}

std::vector<Tensor> without_padding(std::vector<Tensor> outputs, const Subject& subject) {
  const std::vector<PaddingMask> masks = padding_masks(subject.inputs);
  for (std::size_t i = 0; i < std::min(outputs.size(), subject.outputs.size()); ++i) {
    TensorSpec& spec = outputs[i].spec;
    const SampleLayout layout(spec.shape, subject.outputs[i], subject.batch, masks);
    if (!layout.has_padding() || !is_numeric(spec.dtype) || bits_per_element(spec.dtype) < 8)
      continue;
    const std::int64_t width = byte_size(spec.dtype, {});
    const std::string_view all = outputs[i].bytes.view();
    std::string real;
    for (std::int64_t at = 0; at * width < std::ssize(all); ++at) {
      if (layout.sample_at(at)) real += all.substr(at * width, width);
    }
    if (real.size() == all.size()) continue;
    spec.shape = {std::ssize(real) / width};
    outputs[i].bytes = Blob(std::move(real));
  }
  return outputs;
}

}  // namespace infermeter
