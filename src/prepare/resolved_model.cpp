#include "prepare/resolved_model.hpp"

#include <algorithm>
#include <limits>

#include "base/error.hpp"
#include "base/units.hpp"
#include "model/flow.hpp"
#include "prepare/inputs/batch.hpp"
#include "prepare/inputs/input_shapes.hpp"

namespace infermeter {
namespace {

// A larger input's values cannot be sizes, so they are not made for each analysis.
constexpr std::int64_t analysed_elements = 1024;

std::int64_t bytes_of(const Port& port) {
  const std::optional<Shape> shape = port.shape();
  if (!shape) return 0;
  if (port.dtype != DType::string) return byte_size(port.dtype, *shape);
  return saturating_product(element_count(*shape), sizeof(std::string));
}

void require_fit(const Port& port, std::int64_t needed, std::int64_t memory_bytes) {
  if (needed <= memory_bytes) return;
  throw BadInput(
      "the shape is too large for memory: with '{}' ({} {}) the model needs at least {}, "
      "and the machine has {}",
      port.name, dtype_name(port.dtype), port.describe_shape(), format_bytes(needed),
      format_bytes(memory_bytes));
}

// A worker holds each input twice: as the host's copy, and in the runtime's buffer.
std::int64_t require_inputs_fit(const std::vector<Port>& inputs, std::int64_t memory_bytes) {
  std::int64_t total = 0;
  for (const Port& port : inputs) {
    total = saturating_sum(total, saturating_product(bytes_of(port), 2));
    require_fit(port, total, memory_bytes);
  }
  return total;
}

std::vector<Port> inputs_to_feed(const Model& model, const Point& point) {
  std::vector<Port> ports = model.inputs();
  for (const Port& port : model.optional_inputs()) {
    if (point.inputs.contains(port.name) || point.shapes.contains(port.name)) ports.push_back(port);
  }
  return ports;
}

void add_literals(ResolvedModel& resolved, const std::vector<Port>& ports, const Point& point,
                  std::int64_t most_elements) {
  for (const Port& port : ports) {
    const auto text = point.inputs.find(port.name);
    const auto literal = text == point.inputs.end() ? std::nullopt : parse_literal(text->second);
    if (!literal) continue;
    resolved.given.erase(port.name);
    if (const auto shape = port.shape(); shape && element_count(*shape) <= most_elements)
      resolved.given[port.name] = filled_with(port, *literal);
  }
}

// Reads the point's input files into `resolved`.
BatchQuestion question_for(const Model& model, const Point& point, const GivenInputs& of_data,
                           ResolvedModel& resolved) {
  BatchQuestion question{resolved.declared, model.resizable(), point};
  for (Port& port : question.declared) {
    const auto text = point.inputs.find(port.name);
    const bool is_named = text != point.inputs.end();
    if (is_named ? parse_literal(text->second).has_value() : !of_data.contains(port.name)) continue;
    const auto [tensor, as_steps] =
        is_named ? read_input(port, text->second) : of_data.at(port.name);
    resolved.given[port.name] = tensor;
    if (as_steps) resolved.given_as_steps.push_back(port.name);
    question.file_shapes[port.name] = tensor.spec.shape;
    // Tensors of different shapes have no stack that could be held to the declared one.
    if (port.kind == "sequence" && tensor.spec.shape.size() == 1) port.dimensions.reset();
  }
  if (model.resizable())
    question.declared = opened_for(question.declared, point, question.file_shapes);
  return question;
}

bool is_empty(const Port& port) {
  return port.kind == "tensor" && port.shape() && element_count(*port.shape()) == 0;
}

}  // namespace

Count ResolvedModel::per_sample(Count macs) const {
  if (macs.value) *macs.value /= batch;
  return macs;
}

void ResolvedModel::require_work() const {
  const auto empty = std::ranges::find_if(inputs, is_empty);
  if (empty == inputs.end()) return;
  // An operator's test declares an empty input on purpose, and comes with a file for it.
  if (given.contains(empty->name) && is_empty(declared[empty - inputs.begin()])) return;
  // A decoder's cache is empty at first, but the new tokens are not.
  const auto is_product = [](const Operator& node) { return names_a_product(node.op); };
  const bool idles = std::ranges::all_of(inputs, is_empty) ||
                     (!graph.outputs.empty() && std::ranges::all_of(graph.outputs, is_empty)) ||
                     (graph.macs().value == 0 && std::ranges::any_of(graph.operators, is_product));
  if (idles) {
    throw BadInput("input '{}' would be empty, with the shape {}, which leaves nothing to time",
                   empty->name, empty->describe_shape());
  }
}

std::int64_t weights_listed_as_inputs(const Model& model, const Point& point) {
  return std::ranges::count_if(model.optional_inputs(), [&](const Port& port) {
    return !point.inputs.contains(port.name) && element_count(port.shape().value_or(Shape{2})) > 1;
  });
}

ResolvedModel resolve(const Model& model, const Point& point, std::int64_t memory_bytes,
                      const GivenInputs& of_data) {
  ResolvedModel resolved{.declared = inputs_to_feed(model, point)};
  BatchQuestion question = question_for(model, point, of_data, resolved);
  question.analyse = [&](const std::vector<Port>& inputs) {
    const std::int64_t input_bytes = require_inputs_fit(inputs, memory_bytes);
    add_literals(resolved, inputs, point, analysed_elements);
    Graph graph = model.analyse(inputs, resolved.given);
    for (const Operator& node : graph.operators) {
      for (const Port& output : node.outputs) {
        require_fit(output, saturating_sum(input_bytes, bytes_of(output)), memory_bytes);
      }
    }
    return graph;
  };
  BatchedModel found = find_batch(question);
  resolved.inputs = std::move(found.inputs);
  resolved.graph = std::move(found.graph);
  resolved.batch = found.batch;
  resolved.batch_warning = found.warning;
  resolved.size_guess = found.guess;
  add_literals(resolved, resolved.inputs, point, std::numeric_limits<std::int64_t>::max());
  return resolved;
}

}  // namespace infermeter
