#pragma once

#include "passes/profile/host/rows.hpp"

// A pipeline's layers are its stages' layers, each under its stage's name.
namespace infermeter::profile_pass {

void add_stage_nodes(Graph& pipeline, const std::string& stage, const Graph& own);

// Turns a row of one call of the stage into one of the whole frame.
TimedLayer within_frame(TimedLayer row, const StageRecord& stage, const Record& pipeline);

}  // namespace infermeter::profile_pass
