#include "record/job.hpp"

#include "base/error.hpp"
#include "base/json.hpp"

namespace infermeter {
namespace {
constexpr int job_version = 1;
}

INFERMETER_DEFINE_JSON(Point, model, runtime, runtime_path, device, precision, batch, threads,
                       shapes, dims, inputs, options, target, seed)
INFERMETER_DEFINE_JSON(ModelIdentity, name, path, architecture, format, digest, size_bytes,
                       parameters, macs)

INFERMETER_DEFINE_JSON(Subject, point, model, artefact, precision, batch, inputs, warnings, missing)

Artefact Artefact::of(MemoryFile file) {
  return {file.path(), std::make_shared<MemoryFile>(std::move(file))};
}

void to_json(Json& json, const Artefact& value) {
  if (value.in_memory) {
    json["bytes"] = Blob(std::string(MappedFile(value.path).bytes()));
  } else {
    json["path"] = value.path;
  }
}

void from_json(const Json& json, Artefact& value) {
  if (json.contains("path")) {
    value = {json["path"]};
    return;
  }
  MemoryFile file;
  file.append(json.at("bytes").get<Blob>().view());
  value = Artefact::of(std::move(file));
}

void to_json(Json& json, const Method& value) {
  json = {{"tolerance", value.tolerance},
          {"budget_s", to_seconds(value.budget)},
          {"timeout_s", to_seconds(value.timeout)},
          {"min_samples", value.min_samples}};
}

void from_json(const Json& json, Method& value) {
  value = {.tolerance = json.at("tolerance"),
           .budget = from_seconds(json.at("budget_s")),
           .timeout = from_seconds(json.at("timeout_s")),
           .min_samples = json.at("min_samples")};
}

std::string serialise(const Job& job) {
  return json_to_bytes({{"version", job_version},
                        {"subjects", job.subjects},
                        {"method", job.method},
                        {"sysfs", job.sysfs}});
}

Job deserialise_job(std::string_view bytes) try {
  const Json json = json_from_bytes(bytes);
  if (const int version = json.at("version"); version != job_version) {
    throw Failure("the job has version {}, and this infermeter reads {}", version, job_version);
  }
  return {json.at("subjects"), json.at("method"), json.at("sysfs")};
} catch (const Json::exception& error) {
  throw Failure("the job is damaged: {}", error.what());
}

}  // namespace infermeter
