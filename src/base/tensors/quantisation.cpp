#include "base/tensors/quantisation.hpp"

namespace infermeter {

Tensor real_values(const Tensor& tensor, const std::optional<Quantisation>& quantisation) {
  const Quantisation grid =
      is_integer(tensor.spec.dtype) ? quantisation.value_or(Quantisation{}) : Quantisation{};
  return map_elements(tensor, DType::float64, [&](Number value) { return grid.real(value); });
}

Tensor quantised(const Tensor& real, DType dtype, const Quantisation& quantisation) {
  return map_elements(real, dtype, [&](Number value) { return quantisation.stored(value, dtype); });
}

}  // namespace infermeter
