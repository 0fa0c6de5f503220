#pragma once

#include <cstdint>

#include "base/json_fwd.hpp"

namespace infermeter {

// One inference of a Coral, as its USB traffic shows it. The three phases follow one another.
struct UsbInference {
  std::int64_t send_us = 0;     // Until the last transfer to it completes.
  std::int64_t compute_us = 0;  // Until its first output arrives.
  std::int64_t receive_us = 0;
  std::int64_t instruction_bytes = 0;
  std::int64_t parameter_bytes = 0;
  std::int64_t input_bytes = 0;
  std::int64_t output_bytes = 0;
  bool overlapped = false;  // Output came while it was still being sent to, so `compute_us` is 0.
};
INFERMETER_DECLARE_JSON(UsbInference);

}  // namespace infermeter
