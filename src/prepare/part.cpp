
#include "base/digest.hpp"
#include "base/text.hpp"
#include "prepare/steps.hpp"

namespace infermeter {

Subject part_of(const Subject& whole, const std::string& own_precision, const ModelFile& model,
                const Artefact& file, std::vector<InputPlan> inputs,
                const CompileSettings& settings) {
  ResolvedModel resolved;
  for (const InputPlan& input : inputs) {
    const TensorSpec& spec = input.tensor.spec;
    resolved.inputs.emplace_back(Port{spec.name, spec.dtype}).set_shape(spec.shape);
    if (input.fill == Fill::given) resolved.given[spec.name] = input.tensor;
  }
  resolved.graph = model.model->analyse(resolved.inputs, resolved.given);
  Subject part{
      .point = whole.point,
      .model = {.format = model.format, .digest = digest_of({MappedFile(file.path).bytes()})},
      .loadable = {.file = file, .format = model.format, .precision = resolved.graph.precision},
      .inputs = std::move(inputs),
      .board = whole.board};
  // --precision is not about the operators that compute shapes, or in another type than a floating
  // model's. TF32 is set for a whole process, so every piece keeps it.
  const auto is_floating = [](const std::string& precision) {
    return has({"fp64", "fp32", "fp16", "bf16"}, precision);
  };
  const bool applies = is_floating(own_precision) ? resolved.graph.precision == own_precision
                                                  : is_floating(resolved.graph.precision);
  if (!applies && part.point.precision != "tf32") part.point.precision.reset();
  for (const Port& output : resolved.graph.outputs)
    part.outputs.push_back({output.name, output.shape(), output.quantisation});
  apply_runtime_steps(part, resolved, settings);
  part.reference.reset();
  return part;
}

}  // namespace infermeter
