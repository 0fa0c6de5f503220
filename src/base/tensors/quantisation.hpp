#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>

#include "base/json_fwd.hpp"
#include "base/tensors/elements.hpp"

namespace infermeter {

// A quantisation says how a tensor's integers stand for real values.
struct Quantisation {
  double scale = 1;
  std::int64_t zero_point = 0;

  Number real(Number stored) const { return (stored - zero_point) * scale; }
  // A value outside the range saturates, as it does in runtimes.
  Number stored(Number real, DType dtype) const {
    if (std::isnan(real)) real = 0;
    return std::clamp(std::round(real / scale) + zero_point, lowest_value(dtype),
                      highest_value(dtype));
  }
};
INFERMETER_DECLARE_JSON(Quantisation);

// Both take numeric tensors. The real values are float64, which holds every step exactly enough.
Tensor real_values(const Tensor& tensor, const std::optional<Quantisation>& quantisation);
Tensor quantised(const Tensor& real, DType dtype, const Quantisation& quantisation);

}  // namespace infermeter
