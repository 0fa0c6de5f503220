#include "base/machine/usb_inference.hpp"

#include "base/json.hpp"

namespace infermeter {

INFERMETER_DEFINE_JSON(UsbInference, send_us, compute_us, receive_us, instruction_bytes,
                       parameter_bytes, input_bytes, output_bytes, overlapped)

}  // namespace infermeter
