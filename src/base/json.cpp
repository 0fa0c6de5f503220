#include "base/json.hpp"

#include "base/error.hpp"
#include "base/machine/kernel_profile.hpp"
#include "base/machine/machine_state.hpp"
#include "base/machine/placement.hpp"
#include "base/machine/platform.hpp"
#include "base/machine/remote_use.hpp"
#include "base/machine/usb_inference.hpp"
#include "base/tensors/blob.hpp"
#include "base/tensors/input_plan.hpp"
#include "base/tensors/tensor.hpp"
#include "base/warning.hpp"

namespace infermeter {

std::string json_text(const Json& json, int indent) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

Json parse_json(std::string_view text) {
  constexpr int deepest = 100;
  int depth = 0;
  bool in_string = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '"') in_string = !in_string;
    if (c == '\\') ++i;
    if (in_string) continue;
    if (c == ']' || c == '}') --depth;
    if ((c == '[' || c == '{') && ++depth > deepest)
      throw BadInput("the JSON is nested above the limit of {} levels", deepest);
  }
  return Json::parse(text);
}

Json other_fields(const Json& object, const Json& known) {
  Json others = Json::object();
  for (const auto& [key, value] : object.items()) {
    if (!value.is_null() && !known.contains(key)) others[key] = value;
  }
  return others;
}

std::string json_to_bytes(const Json& json) {
  std::string bytes;
  Json::to_cbor(json, bytes);
  return bytes;
}

Json json_from_bytes(std::string_view bytes) { return Json::from_cbor(bytes); }

void to_json(Json& json, const Blob& value) {
  json = Json::binary({value.view().begin(), value.view().end()});
}
void from_json(const Json& json, Blob& value) {
  value = Blob(std::string(json.get_binary().begin(), json.get_binary().end()));
}

void to_json(Json& json, const DType& value) { json = dtype_name(value); }
void from_json(const Json& json, DType& value) { value = dtype_named(json.get<std::string>()); }

void to_json(Json& json, const TensorSpec& value) {
  INFERMETER_WRITE_FIELDS(name, dtype, shape)
  if (value.sequence) INFERMETER_WRITE_FIELD(sequence)
}
void from_json(const Json& json, TensorSpec& value) {
  INFERMETER_READ_FIELDS(name, dtype, shape, sequence);
}

INFERMETER_DEFINE_JSON(Tensor, spec, bytes, strings)
INFERMETER_DEFINE_JSON(Quantisation, scale, zero_point)
INFERMETER_DEFINE_JSON(InputPlan, tensor, fill, low, high, seed, source, quantisation, steps_of,
                       patchy)
INFERMETER_DEFINE_JSON(Placement, device_name, software, cpu_nodes, versions)
INFERMETER_DEFINE_JSON(Warning, code, message)
INFERMETER_DEFINE_JSON(RemoteUse, devices, uploaded_bytes, upload_ms, round_trip_ms, waited_ms,
                       input_ms, output_ms)
INFERMETER_DEFINE_JSON(MachineState, clocks_mhz, limits_mhz, temperatures_c, throttled_by,
                       throttle_events)

INFERMETER_DEFINE_JSON(Kernel, name, op, clue, position, operand_sizes, device, precision, within,
                       runs, hidden_events, inner_events, may_stand_alone, module, macs)
INFERMETER_DEFINE_JSON(ExecutedGraph, format, bytes)
INFERMETER_DEFINE_JSON(KernelProfile, kernels, us, error_us, graph)

INFERMETER_DEFINE_JSON(UsbInference, send_us, compute_us, receive_us, instruction_bytes,
                       parameter_bytes, input_bytes, output_bytes, overlapped)

}  // namespace infermeter
