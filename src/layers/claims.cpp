#include "layers/claims.hpp"

#include "base/text.hpp"

namespace infermeter {

bool is_conversion(std::string_view op) {
  static const std::vector<std::string> words{"reorder", "memcpy",  "transpose", "cast",
                                              "convert", "reshape", "quantize",  "pack",
                                              "copy",    "squeeze"};
  const std::string plain = plain_op(op);
  return !names_a_product(op) && !contains(plain, "broadcast") &&
         std::ranges::any_of(words, [&](const std::string& word) { return contains(plain, word); });
}

bool is_elementwise(std::string_view op) {
  static const std::vector<std::string> types = split(
      "add sub subtract mul multiply div divide sum eltwise scale bias batchnorm "
      "batchnormalization "
      "batchnorminference relu reluto relunto leakyrelu prelu elu gelu clip clamp sigmoid logistic "
      "hardsigmoid hardswish hswish swish tanh erf exp sqrt pow neg abs quantizelinear "
      "fakequantize",
      ' ');
  return has(types, plain_op(op));
}

}  // namespace infermeter
