#include "sweep/identity.hpp"

#include "base/digest.hpp"
#include "base/json.hpp"

namespace infermeter {
namespace {

// The memory that a kernel reports varies a little from one boot to the next.
Json fingerprint_of(const Platform& platform) {
  return Json::array({platform.host, platform.cpu, platform.architecture, platform.affinity,
                      platform.governor, platform.os, platform.kernel,
                      platform.memory_bytes / 1'000'000'000});
}

// Without the name of the file that the values came from.
Json values_of(const InputPlan& input) {
  return Json::array({input.tensor.spec.name, input.tensor.spec.dtype, input.tensor.spec.shape,
                      digest_of({input.tensor.bytes.view()}), input.tensor.strings, input.low,
                      input.high});
}

}  // namespace

std::string identity_of(const Subject& subject, const Method& method, const Platform& platform,
                        const Installation& installation) {
  const Point& point = subject.point;
  // Generated weights have no digest yet, and follow from the name and the seed.
  Json parts = Json::array({subject.model.name, subject.model.digest, point.seed});
  for (const InputPlan& input : subject.inputs) parts.push_back(values_of(input));
  parts.push_back(
      Json::array({point.runtime, point.device, subject.precision(), threads_for(point, platform),
                   point.options, method.no_output_check, method.output_tolerance}));
  if (const auto& runtime = installation.runtime) {
    parts.push_back(Json::array({runtime->version, runtime->build, runtime->library}));
  } else {
    parts.push_back(point.runtime_path);
  }
  if (const auto& device = installation.device) {
    parts.push_back(Json::array({device->device_name, device->versions}));
  }
  parts.push_back(Json::array({point.target, fingerprint_of(platform)}));
  if (method.energy) parts.push_back(Json::array({"energy", method.sensor, method.meter}));
  if (method.pace) parts.push_back(Json::array({"pace", method.pace}));
  if (method.layers) parts.push_back("layers");
  if (method.usbmon && point.device.starts_with("edgetpu")) parts.push_back("usb");
  if (method.pin_clocks) parts.push_back("pinned");
  if (platform.power_mode) parts.push_back(Json::array({"power mode", platform.power_mode}));
  return digest_of({json_to_bytes(parts)});
}

}  // namespace infermeter
