#include "plan/identity.hpp"

#include "base/digest.hpp"
#include "base/json.hpp"
#include "base/system/files.hpp"
#include "base/units.hpp"
#include "networks/networks.hpp"
#include "passes/spec.hpp"
#include "plan/axes.hpp"
#include "runtimes/catalogue.hpp"

namespace infermeter {
namespace {

// The memory that a kernel reports varies a little from one boot to the next.
Json fingerprint_of(const Platform& platform) {
  return Json::array({platform.host, platform.cpu, platform.architecture, platform.affinity,
                      platform.governor, platform.os, platform.kernel,
                      platform.memory_bytes / 1'000'000'000});
}

// The name of the file that the values came from is left out.
Json values_of(const InputPlan& input) {
  return Json::array({input.tensor.spec.name, input.tensor.spec.dtype, input.tensor.spec.shape,
                      digest_of({input.tensor.bytes.view()}), input.tensor.strings, input.low,
                      input.high});
}

// A library that is built again keeps its name. One that lies only on a board has no digest here.
void add_libraries(Json& parts, const Point& point) {
  for (const std::string& key : runtime_named(point.runtime).library_options) {
    const auto option = point.options.find(key);
    if (option != point.options.end() && std::filesystem::is_regular_file(option->second))
      parts.push_back(Json::array({key, digest_of({MappedFile(option->second).bytes()})}));
  }
}

void add_passes(Json& parts, const Subject& subject, const Method& method) {
  for (const PassSpec* pass : passes_by_position()) {
    if (pass->options.empty() || !pass->is_asked_by(method)) continue;
    Json part = Json::array({pass->name});
    for (const PassOption& option : pass->options) {
      if (method.asks(option.key)) part.push_back({option.key, method.passes.at(option.key)});
    }
    if (pass->identity != nullptr) part = pass->identity(subject, method);
    if (!part.is_null()) parts.push_back(std::move(part));
  }
}

// A record under a bare identity may lack some of these, and then the rest of it must tell.
bool was_measured_in(const Circumstances& now, const Record& record) {
  Circumstances then = now;
  then.tags = record.tags;
  then.variables = record.platform.variables;
  then.signature = record.requested.signature();
  then.network_version = 1;
  if (then.cpu_quota) then.cpu_quota = record.platform.cpu_quota;
  // Without the field, only ONNX Runtime had kept a file's sizes open.
  if (then.sizes)
    then.sizes = record.sizes.value_or(record.runtime.name == "onnxruntime" ? "open" : "fixed");
  for (const auto& [clock, mhz] : record.conditions.value_or(Conditions{}).before.limits_mhz) {
    if (then.clock_limits.contains(clock)) then.clock_limits[clock] = format_mhz(mhz);
  }
  return then == now;
}

}  // namespace

std::string identity_of(const Subject& subject, const Method& method, const Platform& platform,
                        const Installation& installation) {
  const Point& point = subject.point;
  // Generated weights have no digest yet, and follow from the name and the seed.
  Json parts = Json::array({subject.model.name, subject.model.digest, point.seed});
  for (const InputPlan& input : subject.inputs) parts.push_back(values_of(input));
  parts.push_back(Json::array({point.runtime, point.device, stored_precision(subject.precision()),
                               threads_for(point, platform), point.options, method.no_output_check,
                               method.output_tolerance}));
  if (const auto& runtime = installation.runtime) {
    parts.push_back(Json::array({runtime->version, runtime->build, runtime->library}));
  } else {
    parts.push_back(point.runtime_path);
  }
  if (const auto& device = installation.device) {
    parts.push_back(Json::array({device->device_name, device->versions}));
  }
  parts.push_back(Json::array({point.target, fingerprint_of(platform)}));
  add_passes(parts, subject, method);
  if (method.pin_clocks) parts.push_back("pinned");
  if (platform.power_mode) parts.push_back(Json::array({"power mode", platform.power_mode}));
  add_libraries(parts, point);
  if (subject.data)
    parts.push_back(Json::array({"data", subject.data->digest, subject.data->scored_output}));
  for (const Limit& limit : method.limits) {
    if (point.rate() == "max") parts.push_back(Json::array({limit.figure, limit.value}));
  }
  for (const Axis* axis : further_axes()) {
    if (const auto value = axis->value_in(point)) parts.push_back(Json::array({axis->name, value}));
  }
  return digest_of({json_to_bytes(parts)});
}

Circumstances circumstances_of(const Subject& subject, const Method& method,
                               const Platform& platform) {
  const Point& point = subject.point;
  Circumstances now{
      .variables = platform.variables, .sizes = subject.sizes, .signature = point.signature()};
  if (!method.pin_clocks) now.clock_limits = platform.clock_limits;
  if (platform.cpu_quota && *platform.cpu_quota < threads_for(point, platform))
    now.cpu_quota = platform.cpu_quota;
  if (!subject.model.path) now.network_version = networks::version;
  return now;
}

std::string key_in(const Store* store, const std::string& identity, const Circumstances& now) {
  const std::optional<Record> stored = store != nullptr ? store->standing(identity) : std::nullopt;
  if (stored && was_measured_in(now, *stored)) return identity;
  return digest_of(
      {json_to_bytes(Json::array({identity, now.tags, now.variables, now.clock_limits,
                                  now.cpu_quota, now.sizes, now.signature, now.network_version}))});
}

}  // namespace infermeter
