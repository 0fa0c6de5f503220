#pragma once

#include <vector>

#include "record/job.hpp"

namespace infermeter {

// These make one model, and one subject, of a pipeline's stages. They throw BadInput.
ModelIdentity identity_of_pipeline(const Point& pipeline, const std::vector<ModelIdentity>& stages);
Subject assemble_pipeline(const Point& pipeline, std::vector<Subject> stages);

}  // namespace infermeter
