#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "record/job.hpp"

// A padded batch has positions that stand for nothing, and a model may give anything for them.
namespace infermeter {

struct PaddingMask {
  std::int64_t samples = 0;
  std::int64_t length = 0;
  std::vector<bool> is_real;  // Each sample's positions, end to end.
};

// What the given inputs say of padding: an attention or padding mask, or each sample's length.
std::vector<PaddingMask> padding_masks(const std::vector<InputPlan>& inputs);

// Tells which sample each element of one output belongs to.
class SampleLayout {
 public:
  SampleLayout(const Shape& shape, const OutputPlan& plan, std::int64_t batch,
               const std::vector<PaddingMask>& masks);

  // An output without a batch axis is one sample.
  std::int64_t samples() const { return samples_; }
  bool has_padding() const { return !position_strides_.empty(); }
  // Nothing for an element at a padded position.
  std::optional<std::int64_t> sample_at(std::int64_t element) const;

 private:
  bool follow(const Shape& shape, const OutputPlan& plan, const PaddingMask& mask);

  std::int64_t samples_ = 1;
  std::int64_t sample_stride_ = 1;
  std::vector<std::int64_t> position_strides_;
  PaddingMask mask_;
};

// The outputs, with those that have padded positions as flat lists of their other elements.
std::vector<Tensor> without_padding(std::vector<Tensor> outputs, const Subject& subject);

}  // namespace infermeter
