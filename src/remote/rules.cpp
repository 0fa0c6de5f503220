#include "remote/rules.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/json.hpp"
#include "base/machine/target.hpp"
#include "base/text.hpp"
#include "remote/model_dependencies.hpp"
#include "runtimes/catalogue.hpp"

namespace infermeter::remote {
namespace {

void require_allowed(const Rules& rules, const char* allowance, const std::string& what) {
  if (has(rules.allowed, allowance)) return;
  throw Failure("agent {} refuses {}, since its owner did not start it with --allow {}", rules.name,
                what, allowance);
}

void check_runtime(const Rules& rules, const std::string& name) {
  if (!runtime_named(name).compiled_format.empty())
    require_allowed(rules, "compiled-code", fmt::format("code that was compiled for {}", name));
}

void check_option(const Rules& rules, const RuntimeDeclaration& runtime, const std::string& key,
                  const std::string& value) {
  const auto covers = [&](const std::string& pattern) { return matches(pattern, key); };
  if (has(runtime.library_options, key)) {
    require_allowed(rules, "libraries", "the library " + value);
  } else if (std::ranges::none_of(runtime.harmless_options, covers)) {
    require_allowed(rules, "options",
                    fmt::format("option '{}', which may name a file or a library", key));
  }
}

void check_subject(const Rules& rules, Subject& subject) {
  const Point& point = subject.point;
  if (is_over_rpc(point.target)) throw Failure("a job cannot send a device on to {}", point.target);
  // A piece that could not be cut is empty.
  if (subject.error && point.runtime.empty() && !point.runtime_path && !subject.reference) return;
  if (point.runtime_path) require_allowed(rules, "libraries", "the library " + *point.runtime_path);
  check_runtime(rules, point.runtime);
  if (subject.reference) check_runtime(rules, subject.reference->runtime);
  // A compiler's options were spent on the host.
  const RuntimeDeclaration& runtime = runtime_named(point.runtime);
  if (!runtime.compiled_format.empty()) return;
  for (const auto& [key, value] : point.options) check_option(rules, runtime, key, value);
}

}  // namespace

INFERMETER_DEFINE_JSON(Rules, name, allowed, cache_bytes, sysfs, meter)

const std::vector<std::string>& known_allowances() {
  static const std::vector<std::string> all{"clocks", "commands", "compiled-code", "libraries",
                                            "options"};
  return all;
}

void Rules::impose_on(Job& job) const {
  Method& method = job.method;
  if (method.pin_clocks) require_allowed(*this, "clocks", "--pin-clocks");
  if (method.meter) require_allowed(*this, "commands", "the command of --meter");
  if (lends_meter_to(method)) method.meter = owners_meter_name;
  if (sysfs && job.sysfs != "/sys" && job.sysfs != *sysfs)
    throw Failure("agent {} refuses the path {}: only its owner can set its --sysfs", name,
                  job.sysfs);
  job.sysfs = sysfs.value_or(job.sysfs);
  for_each_subject(job, [&](Subject& subject) { check_subject(*this, subject); });
}

// Every file is checked, since a runtime may go by its contents and not by the claimed format.
void Rules::check_model(const std::filesystem::path& file, const Parcel& parcel) const {
  const ModelDependencies references = dependencies_of(MappedFile(file).bytes());
  if (references.has_compiled_code)
    require_allowed(*this, "compiled-code", "a model with an EPContext node");
  for (const std::string& location : references.external_data) {
    if (!parcel.beside.contains(location))
      throw Failure("the model's external data '{}' is not among the files that the job brings",
                    location);
  }
}

}  // namespace infermeter::remote
