#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "model/model.hpp"
#include "networks/builder.hpp"
#include "prepare/git/checkout.hpp"
#include "record/job.hpp"

namespace infermeter {

// A source is a model file, also from git, or a built-in network.
struct ModelSource {
  std::shared_ptr<const Model> model;
  ModelIdentity identity;  // It has no costs yet, and a built-in network no digest.
  std::int64_t subnormal_weights = 0;
  std::vector<FileStamp> stamps;
  std::optional<networks::Blueprint> blueprint;
  Loadable loadable;  // Only a file has this, and its precision is not set yet.
  std::vector<Warning> warnings;
  std::vector<std::string> signatures;    // These are all that the file has.
  std::optional<git::Checkout> checkout;  // It holds the files of a model from git.
};

void set_origin(ModelIdentity& model, const git::Origin& origin);

// Such a file is a pipeline, or else a sweep's plan.
bool is_toml(const std::string& name);
// Throws BadInput for the commands that take a single model.
void require_no_pipeline(const std::string& name);

// Expands MODEL arguments into models. A built-in name comes before a file of that name.
std::vector<std::string> expand_models(const std::vector<std::string>& arguments);

// `name` is one that `expand_models` returned. Throws BadInput.
ModelSource open_model(const std::string& name, const std::optional<std::string>& signature = {});

}  // namespace infermeter
