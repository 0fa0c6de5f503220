#include "record/job.hpp"

#include <algorithm>
#include <set>

#include "base/error.hpp"
#include "base/lists.hpp"
#include "base/machine/target.hpp"
#include "base/text.hpp"

namespace infermeter {
namespace {
constexpr int job_version = 12;

}  // namespace

#define POINT_FIELDS                                                                              \
  model, runtime, runtime_path, device, precision, batch, threads, shapes, dims, inputs, options, \
      target, seed

void to_json(Json& json, const Point& value) {
  INFERMETER_WRITE_FIELDS(POINT_FIELDS)
  json.update(value.choices);
  INFERMETER_WRITE_SET_FIELDS(stages)
}

void from_json(const Json& json, Point& value) {
  INFERMETER_READ_FIELDS(POINT_FIELDS, stages)
  static const Json members = Point{.stages = {{}}};
  other_fields(json, members).get_to(value.choices);
}

bool Point::has_labels() const {
  return labels() ||
         std::ranges::any_of(stages, [](const Stage& stage) { return stage.point.has_labels(); });
}

INFERMETER_DEFINE_JSON(Stage, name, calls, point)
INFERMETER_DEFINE_JSON(Commit, id, committed_at, subject)
INFERMETER_DEFINE_JSON(ModelIdentity, name, path, architecture, format, digest, size_bytes,
                       parameters, macs, float_operators, signature, revision, last_change)
INFERMETER_DEFINE_JSON(Loadable, file, weights, format, precision)
INFERMETER_DEFINE_JSON(Reference, runtime, loadable, obstacle, is_own)
INFERMETER_DEFINE_JSON(OutputPlan, name, shape, quantisation, twin_position, position_axes)
INFERMETER_DEFINE_JSON(QuantisedPart, precision, operators)
INFERMETER_DEFINE_JSON(DataPlan, calls_file, digest, samples, sizes, costs_vary, labels_digest,
                       scored_output)
INFERMETER_DEFINE_JSON(Subject, point, model, loadable, batch, inputs, outputs, warnings, missing,
                       compile_ms, compiled_with, cache_key, reference, is_twin, error,
                       holds_device, board, done_passes, parts, expected, baseline, has_open_sizes,
                       sizes, guesses, quantised, data, stages, generation)
INFERMETER_DEFINE_JSON(Limit, figure, value, is_ratio)
INFERMETER_DEFINE_JSON(VisitPlan, visit_length, samples_per_visit, reuse_workers, fewest_visits,
                       most_visits, keeps_workers, reference)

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

#define METHOD_FIELDS                                                                              \
  tolerance, min_samples, no_output_check, output_tolerance, allow_software_device, sensor, meter, \
      pin_clocks, affinity, usbmon, is_quick, stops_when_gates_clear, is_gated, limits

void to_json(Json& json, const Method& value) {
  json = {{"budget_s", to_seconds(value.budget)},
          {"timeout_s", to_seconds(value.timeout)},
          {"compile_timeout_s", to_seconds(value.compile_timeout)},
          {"pace_s", value.pace ? Json(to_seconds(*value.pace)) : Json()}};
  INFERMETER_WRITE_FIELDS(METHOD_FIELDS)
  for (const auto& [name, option] : value.passes) json[name] = option;
}

void from_json(const Json& json, Method& value) {
  value = {.budget = from_seconds(json.at("budget_s")),
           .timeout = from_seconds(json.at("timeout_s"))};
  if (json.contains("compile_timeout_s"))
    value.compile_timeout = from_seconds(json["compile_timeout_s"]);
  if (!json.value("pace_s", Json()).is_null()) value.pace = from_seconds(json["pace_s"]);
  INFERMETER_READ_FIELDS(METHOD_FIELDS)
  static const Json members = Method{};
  other_fields(json, members).get_to(value.passes);
}

bool Subject::costs_vary() const {
  return (data && data->costs_vary) || std::ranges::any_of(stages, &Subject::costs_vary);
}

std::string Subject::runtime_name() const {
  return stages.empty() ? point.runtime
                        : join_distinct(transformed(stages, &Subject::runtime_name));
}

const Platform& Subject::platform_or(const Platform& of_job) const {
  return board && is_over_rpc(point.target) ? *board : of_job;
}

std::vector<std::string> devices_of(const Job& job) {
  std::set<std::string> devices;
  for (const Subject& subject : job.subjects) {
    devices.insert(subject.point.device);
    for (const Subject& stage : subject.stages) devices.insert(stage.point.device);
  }
  return {devices.begin(), devices.end()};
}

void for_each_subject(Job& job, const std::function<void(Subject&)>& visit) {
  for (Subject& subject : job.subjects) for_each_subject(subject, visit);
  if (job.visits && job.visits->reference) visit(*job.visits->reference);
}

void for_each_subject(Subject& subject, const std::function<void(Subject&)>& visit) {
  visit(subject);
  for (Subject& part : subject.parts) for_each_subject(part, visit);
  for (Subject& stage : subject.stages) for_each_subject(stage, visit);
}

std::vector<Artefact*> artefacts_of(Subject& subject) {
  std::vector artefacts{&subject.loadable.file, &subject.loadable.weights};
  if (subject.data) artefacts.push_back(&subject.data->calls_file);
  if (subject.reference) {
    artefacts.push_back(&subject.reference->loadable.file);
    artefacts.push_back(&subject.reference->loadable.weights);
  }
  std::erase_if(artefacts, [](const Artefact* artefact) { return artefact->path.empty(); });
  return artefacts;
}

std::string serialise(const Job& job) {
  return json_to_bytes({{"version", job_version},
                        {"subjects", job.subjects},
                        {"method", job.method},
                        {"sysfs", job.sysfs},
                        {"visits", job.visits},
                        {"scope", job.scope}});
}

Job deserialise_job(std::string_view bytes) try {
  const Json json = json_from_bytes(bytes);
  if (const int version = json.at("version"); version != job_version) {
    throw Failure("the job has version {}, and this infermeter reads {}", version, job_version);
  }
  return {json.at("subjects"), json.at("method"), json.at("sysfs"),
          json.at("visits").get<std::optional<VisitPlan>>(), json.at("scope")};
} catch (const Json::exception& error) {
  throw Failure("the job is damaged: {}", error.what());
}

}  // namespace infermeter
