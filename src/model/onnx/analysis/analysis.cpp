#include "model/onnx/analysis/walker.hpp"
#include "model/onnx/protos.hpp"

namespace infermeter::onnx_format {
namespace {

Value sequence_value(const Port& stack, const TensorSpec* given) {
  Port element{.dtype = stack.dtype};
  const bool is_ragged = given != nullptr && given->shape.size() == 1;
  if (stack.dimensions && !stack.dimensions->empty() && !is_ragged)
    element.dimensions.emplace(stack.dimensions->begin() + 1, stack.dimensions->end());
  Value value;
  *value.type.mutable_sequence_type()->mutable_elem_type() = type_from(element);
  if (element.dimensions) value.length = stack.dimensions->front().size;
  return value;
}

}  // namespace

Graph analyse_model(const onnx::ModelProto& model, const std::vector<Port>& inputs,
                    const std::map<std::string, Tensor>& values) {
  Scope scope;
  for (const Port& input : inputs) {
    Value value = input.kind == "tensor" ? Value::of_type(type_from(input)) : Value{};
    const auto given = values.find(input.name);
    value.from_given = given != values.end();
    if (input.kind == "sequence") {
      value = sequence_value(input, value.from_given ? &given->second.spec : nullptr);
    } else if (value.from_given &&
               element_count(given->second.spec.shape) <= small_tensor_elements) {
      value.contents = given->second;
    }
    scope.values[input.name] = std::move(value);
  }
  Findings findings;
  Walk walk = Walker(model).walk(model.graph(), std::move(scope), findings);

  Graph graph{.operators = std::move(walk.operators),
              .uses = std::move(findings.uses),
              .data_dependent_operators = std::move(findings.data_dependent_operators),
              .layer_batch = findings.layer_batch,
              .random_operator = findings.random_operator};
  for (int i = 0; i < model.graph().output_size(); ++i) {
    const onnx::ValueInfoProto& declared = model.graph().output(i);
    Port& output = graph.outputs.emplace_back(port_from(declared.name(), declared.type()));
    if (const auto& shape = walk.outputs[i].shape) output.set_shape(*shape);
    output.quantisation = quantisation_of(model.graph(), output.name);
  }
  graph.precision = overall_precision(findings.precisions, inputs, graph.outputs);
  return graph;
}

}  // namespace infermeter::onnx_format
