#pragma once

#include "prepare/model_source.hpp"
#include "prepare/resolved_model.hpp"
#include "record/job.hpp"

// These steps of preparing depend on how the model's file is written, and where it lies.
namespace infermeter {

// An ONNX input that has a stored value is a constant to most runtimes. If the point gives such an
// input, every runtime gets the model without that value.
void drop_replaced_defaults(Subject& subject, const Model& model, const ResolvedModel& resolved);

// A model hub's cache holds external data as links out of the model's folder. A runtime that
// refuses those gets a graph that names the real files, under the folder in `loadable.weights`.
void follow_data_links(Subject& subject, const ModelSource& source);

// Only a format's own runtime chooses among a file's signatures. Any other, and the Edge TPU's
// compiler, takes the first graph, so the subject gets a copy in which that is the chosen one.
void isolate_signature(Subject& subject);

}  // namespace infermeter
