#pragma once

#include <cstdint>

#include "base/json_fwd.hpp"

namespace infermeter {

// A Coral's USB traffic splits one inference into three phases, which follow one another.
struct UsbInference {
  std::int64_t send_us = 0;     // Sending ends when the last transfer to the Coral completes.
  std::int64_t compute_us = 0;  // Computing ends when the first output arrives.
  std::int64_t receive_us = 0;
  std::int64_t instruction_bytes = 0;
  std::int64_t parameter_bytes = 0;
  std::int64_t input_bytes = 0;
  std::int64_t output_bytes = 0;
  bool overlapped = false;  // Output came before sending had ended, so `compute_us` is 0.
};
INFERMETER_DECLARE_JSON(UsbInference);

}  // namespace infermeter
