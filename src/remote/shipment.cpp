#include "remote/shipment.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "remote/model_dependencies.hpp"
#include "runtimes/catalogue.hpp"

namespace infermeter::remote {

INFERMETER_DEFINE_JSON(Parcel, file, beside)

std::vector<CarriedFile> Parcel::files() const {
  std::vector all{file};
  for (const auto& [location, data] : beside) all.push_back(data);
  return all;
}

void for_each_library(Job& job, const std::function<void(std::string& path)>& visit) {
  for_each_subject(job, [&](Subject& subject) {
    for (auto& [key, value] : subject.point.options) {
      if (has(runtime_named(subject.point.runtime).library_options, key)) visit(value);
    }
  });
}

std::vector<CarriedFile> Shipment::files() const {
  std::vector<CarriedFile> all;
  for (const Parcel& parcel : parcels) std::ranges::copy(parcel.files(), std::back_inserter(all));
  for (const auto& [path, file] : libraries) all.push_back(file);
  return all;
}

const Parcel& Shipment::parcel_of(const Artefact& artefact) const {
  const std::int64_t position = parse_integer(artefact.path).value_or(-1);
  if (position < 0 || position >= std::ssize(parcels))
    throw Failure("the job names the path '{}' instead of a file that it brings", artefact.path);
  return parcels[position];
}

Shipment Shipment::from_bytes(std::string_view bytes) try {
  const Json json = json_from_bytes(bytes);
  return {deserialise_job(json.at("job").get<Blob>().view()), json.at("parcels"),
          json.value("cache_bytes", Json()).get<std::optional<std::int64_t>>(),
          json.value("libraries", Json::object())};
} catch (const Json::exception& error) {
  throw Failure("the job is damaged: {}", error.what());
}

PackedJob::PackedJob(Job job, std::optional<std::int64_t> cache_bytes) {
  const auto carry = [&](const std::filesystem::path& path) {
    CarriedFile file = identify_file(path);
    sources[file.digest] = {file, path};
    return file;
  };
  std::vector<Parcel> parcels;
  std::map<std::string, std::size_t> positions;
  const auto pack = [&](Artefact& artefact) {
    const std::filesystem::path path = artefact.path;
    const auto [known, is_new] = positions.try_emplace(path, parcels.size());
    artefact = {std::to_string(known->second)};
    if (!is_new) return;
    Parcel& parcel = parcels.emplace_back(Parcel{carry(path)});
    for (const std::string& location : dependencies_of(MappedFile(path).bytes()).external_data)
      parcel.beside[location] = carry(path.parent_path() / location);
  };
  for_each_subject(job, [&](Subject& subject) {
    // A point that failed in preparing needs no model, unless its parts are timed.
    if (subject.error && subject.parts.empty()) {
      subject.loadable.file = subject.loadable.weights = {};
      subject.reference.reset();
      subject.data.reset();
    }
    for (Artefact* artefact : artefacts_of(subject)) pack(*artefact);
  });
  std::map<std::string, CarriedFile> libraries;
  for_each_library(job, [&](const std::string& path) {
    std::error_code only_on_the_device;
    if (std::filesystem::is_regular_file(path, only_on_the_device)) libraries[path] = carry(path);
  });
  shipment = json_to_bytes({{"job", Blob(serialise(job))},
                            {"parcels", parcels},
                            {"cache_bytes", cache_bytes},
                            {"libraries", libraries}});
  if (std::ssize(shipment) > most_message_bytes) {
    throw Failure(
        "with its given inputs and activations the job has {}, above the limit of {} for another "
        "machine",
        format_bytes(shipment.size()), format_bytes(most_message_bytes));
  }
}

}  // namespace infermeter::remote
