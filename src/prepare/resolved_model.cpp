#include "prepare/resolved_model.hpp"

#include <algorithm>

#include "base/elements.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "model/tensor_file.hpp"
#include "prepare/input_shapes.hpp"

namespace infermeter {
namespace {

std::optional<Number> parse_literal(const std::string& text) {
  if (lower_case(text) == "true") return 1;
  if (lower_case(text) == "false") return 0;
  if (const auto integer = parse_integer(text)) return static_cast<Number>(*integer);
  return parse_number(text);
}

Tensor filled_with(const Port& port, const Shape& shape, Number value) {
  if (port.quantisation) value = port.quantisation->stored(value, port.dtype);
  if (!is_numeric(port.dtype) || !can_hold(port.dtype, value)) {
    throw BadInput("--input {}: {} does not fit {}", port.name, static_cast<double>(value),
                   dtype_name(port.dtype));
  }
  std::string bytes(byte_size(port.dtype, shape), '\0');
  const std::int64_t count = element_count(shape);
  for (std::int64_t i = 0; i < count; ++i) set_element(port.dtype, bytes, i, value);
  return {{port.name, port.dtype, shape}, Blob(std::move(bytes))};
}

// Values are real ones, unless they have a quantised input's own type.
void read_input(const Port& port, const std::string& file, ResolvedModel& resolved) try {
  if (port.kind != "tensor") throw BadInput("it is a {}, and only tensors can be fed", port.kind);
  Tensor tensor = read_tensor_file(file);
  if (port.quantisation && tensor.spec.dtype == port.dtype) {
    resolved.given_as_steps.push_back(port.name);
  } else if (port.quantisation && is_numeric(tensor.spec.dtype)) {
    tensor = quantised(tensor, port.dtype, *port.quantisation);
  }
  tensor.spec.name = port.name;
  resolved.given[port.name] = convert_elements(tensor, port.dtype);
} catch (const BadInput& error) {
  throw BadInput("--input {}: {}", port.name, error.what());
}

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
      port.name, dtype_name(port.dtype), port.describe_shape(),
      format_bytes(static_cast<double>(needed)), format_bytes(static_cast<double>(memory_bytes)));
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

}  // namespace

Count ResolvedModel::per_sample(Count macs) const {
  if (macs.value) *macs.value /= batch;
  return macs;
}

ResolvedModel resolve(const Model& model, const Point& point, std::int64_t memory_bytes) {
  ResolvedModel resolved;
  std::map<std::string, Shape> file_shapes;
  for (const Port& port : model.inputs()) {
    const auto text = point.inputs.find(port.name);
    if (text == point.inputs.end() || parse_literal(text->second)) continue;
    read_input(port, text->second, resolved);
    file_shapes[port.name] = resolved.given[port.name].spec.shape;
  }
  const SizedInputs sized = size_inputs(
      model.resizable() ? opened_for(model.inputs(), point, file_shapes) : model.inputs(), point,
      file_shapes);
  resolved.inputs = sized.ports;
  const std::int64_t input_bytes = require_inputs_fit(resolved.inputs, memory_bytes);
  for (const Port& port : resolved.inputs) {
    const auto text = point.inputs.find(port.name);
    const auto literal = text == point.inputs.end() ? std::nullopt : parse_literal(text->second);
    const std::optional<Shape> shape = port.shape();
    if (literal && shape) resolved.given[port.name] = filled_with(port, *shape, *literal);
  }

  resolved.graph = model.analyse(resolved.inputs, resolved.given);
  for (const Operator& node : resolved.graph.operators) {
    for (const Port& output : node.outputs) {
      require_fit(output, saturating_sum(input_bytes, bytes_of(output)), memory_bytes);
    }
  }
  std::vector<Port> declared = model.inputs();
  for (std::size_t i = 0; i < declared.size(); ++i) {
    if (!declared[i].dimensions || model.resizable()) declared[i] = resolved.inputs[i];
  }
  resolved.batch = sized.batch.value_or(fixed_batch(declared, resolved.graph));
  if (point.batch && *point.batch != resolved.batch) {
    throw BadInput(
        "--batch {} is not possible: the file fixes the batch at {}. Export it with an open batch "
        "dimension",
        *point.batch, resolved.batch);
  }
  return resolved;
}

}  // namespace infermeter
