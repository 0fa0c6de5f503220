#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "model/model.hpp"
#include "networks/builder.hpp"
#include "record/job.hpp"

namespace infermeter {

// A model file or a built-in network.
struct ModelSource {
  std::shared_ptr<const Model> model;
  ModelIdentity identity;  // Without costs; a built-in network's digest comes with its weights.
  std::int64_t subnormal_weights = 0;
  std::vector<FileStamp> stamps;
  std::optional<networks::Blueprint> blueprint;
  Loadable loadable;  // Of a file, without its precision.
  std::vector<Warning> warnings;
  std::vector<std::string> signatures;  // All that the file has.
};

// The models that MODEL arguments stand for. A built-in name comes before a file of that name.
std::vector<std::string> expand_models(const std::vector<std::string>& arguments);

// `name` is one of those. Throws BadInput.
ModelSource open_model(const std::string& name, const std::optional<std::string>& signature = {});

}  // namespace infermeter
