#pragma once

#include <map>

#include "record/job.hpp"
#include "remote/carried_file.hpp"

namespace infermeter::remote {

// This limits a job without its models, and any other message.
constexpr std::int64_t most_message_bytes = 500'000'000;

// A model file, with the external data that must lie beside it.
struct Parcel {
  CarriedFile file;
  std::map<std::string, CarriedFile> beside;  // By location.

  std::vector<CarriedFile> files() const;
};

// Calls `visit` with the value of each option that names a library of the model's own.
void for_each_library(Job& job, const std::function<void(std::string& path)>& visit);

// A job on its way to a device. The path of each of its artefacts is the position of a parcel.
struct Shipment {
  Job job;
  std::vector<Parcel> parcels;
  // The sender's limit, which may only lower the device's.
  std::optional<std::int64_t> cache_bytes;
  // The sender's copies of the libraries that options name, by those options' values.
  std::map<std::string, CarriedFile> libraries;

  std::vector<CarriedFile> files() const;
  // These throw Failure.
  const Parcel& parcel_of(const Artefact& artefact) const;
  static Shipment from_bytes(std::string_view bytes);
};

// The sender makes this. Its files in memory last as long as the job that it was made of.
struct PackedJob {
  PackedJob(Job job, std::optional<std::int64_t> cache_bytes);  // Throws Failure.

  struct Source {
    CarriedFile file;
    std::filesystem::path path;
  };
  std::string shipment;
  std::map<std::string, Source> sources;  // By digest.
};

}  // namespace infermeter::remote
