#pragma once

#include <functional>
#include <optional>
#include <string>

#include "prepare/model_source.hpp"
#include "prepare/resolved_model.hpp"
#include "record/job.hpp"
#include "runtimes/catalogue.hpp"

// The steps that turn a model into what a point's runtime loads.
namespace infermeter {

struct CompileSettings {
  Duration timeout = Method{}.compile_timeout;
  // It is set when the user wants the compiled file, which then need not run on this machine.
  std::optional<std::string> saved_extension;
  std::vector<int> cores;  // The model is to run on these, if they are known.
  std::function<void(double fraction_done, const std::string&)> on_progress =
      [](double /*unheard*/, const std::string& /*unheard*/) {};
};

// Replaces the subject's model by what the runtime's compiler makes of `source()`, which is not
// called if the cache has that. Throws Failure.
void compile(Subject& subject, const std::function<Loadable()>& source,
             const RuntimeDeclaration& runtime, const CompileSettings& settings);

// These steps of preparing depend on how the model's file is written, and where it lies.

// An ONNX input that has a stored value is a constant to most runtimes. If the point gives such an
// input, every runtime gets the model without that value.
void drop_replaced_defaults(Subject& subject, const Model& model, const ResolvedModel& resolved);

// A model hub's cache holds external data as links out of the model's folder. A runtime that
// refuses those gets a graph that names the real files, under the folder in `loadable.weights`.
void follow_data_links(Subject& subject, const ModelSource& source);

// Only a format's own runtime chooses among a file's signatures. Any other, and the Edge TPU's
// compiler, takes the first graph, so the subject gets a copy in which that is the chosen one.
void isolate_signature(Subject& subject);

// Returns how a file's open sizes are held at this point: "open" or "fixed".
std::string sizing_of(const Point& point);

// Takes a subject that holds the model as it was given, names its reference, and applies the steps
// that its runtime declares: its sizes, a change of precision, and compiling. A step's failure
// becomes the subject's error.
void apply_runtime_steps(Subject& subject, const ResolvedModel& resolved,
                         const CompileSettings& settings);

// These take the subject with the model as it was given. The second throws BadInput.
bool is_to_be_quantised(const Subject& subject);
void require_quantisable(const Subject& subject);
// Returns the model in int8, calibrated on the subject's data. Throws Failure.
Artefact quantise(Subject& subject, const CompileSettings& settings);

// Returns nothing unless the model has quantised arithmetic.
std::optional<QuantisedPart> quantised_part(const Subject& subject, const Graph& graph);

// Returns the subject's model with its floating part at the point's precision, if the runtime has
// no switch for that. Throws Failure.
Loadable at_precision(const Subject& subject, const ResolvedModel& resolved,
                      const RuntimeDeclaration& runtime);

// A subject for a small model that is measured for the sake of `whole`, with its settings. A step
// that fails is the subject's `error`.
Subject part_of(const Subject& whole, const std::string& own_precision, const ModelFile& model,
                const Artefact& file, std::vector<InputPlan> inputs,
                const CompileSettings& settings);

}  // namespace infermeter
