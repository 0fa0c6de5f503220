#pragma once

#include "model/model.hpp"
#include "prepare/steps.hpp"

namespace infermeter {

// A subject for a small model that is measured for the sake of `whole`, with its settings. A step
// that fails is the subject's `error`.
Subject part_of(const Subject& whole, const std::string& own_precision, const ModelFile& model,
                const Artefact& file, std::vector<InputPlan> inputs,
                const CompileSettings& settings);

}  // namespace infermeter
