#include "record/layers.hpp"

#include "base/json.hpp"

namespace infermeter {

INFERMETER_DEFINE_JSON(LayerPass, isolated, launches, event_cost_us, profiler_slowdown)

// A store may hold millions of these, so a field that does not apply is left out.
#define ALWAYS name, op, nodes, device, ms, ci_low, ci_high, share, macs, bytes, gmac_per_s, kind
#define SOMETIMES \
  other_ops, precision, kernels, error, first_run_ms, best, best_is_clear, file, usb, samples_ns, within, runs

void to_json(Json& json, const UsbTraffic& value) {
  json = {{"first", value.first}, {"later", value.later}, {"later_calls", value.later_calls}};
  INFERMETER_WRITE_IF_SET(samples)
}

void from_json(const Json& json, UsbTraffic& value) {
  value = {json.at("first"), json.at("later"), json.at("later_calls")};
  INFERMETER_READ_FIELD(samples)
}

void to_json(Json& json, const Layer& value) {
  INFERMETER_WRITE_FIELDS(ALWAYS)
  INFERMETER_WRITE_SET_FIELDS(SOMETIMES)
}

void from_json(const Json& json, Layer& value) { INFERMETER_READ_FIELDS(ALWAYS, SOMETIMES); }

std::optional<double> total_ms(const std::vector<Layer>& layers) {
  double total = 0;
  for (const Layer& layer : layers) {
    if (!layer.ms) return std::nullopt;
    total += *layer.ms;
  }
  return total;
}

}  // namespace infermeter
