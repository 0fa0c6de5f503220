#pragma once

#include <vector>

#include "prepare/model_source.hpp"
#include "record/job.hpp"

namespace infermeter {

// The source has no model. Its identity and its files are the pipeline's and its stages' together.
ModelSource source_of_pipeline(const Point& pipeline, const std::vector<ModelSource>& stages);

// Makes one subject of the prepared stages. Throws BadInput if they cannot share a process.
Subject assemble_pipeline(const Point& pipeline, ModelIdentity identity,
                          std::vector<Subject> stages);

}  // namespace infermeter
