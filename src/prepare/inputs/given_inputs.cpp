#include "prepare/inputs/given_inputs.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "model/tensor_files/tensor_file.hpp"

namespace infermeter {
namespace {

// Real data has outliers, which calibration clips on purpose.
constexpr double most_saturated = 0.05;

Tensor quantised_in_range(const Tensor& real, DType dtype, const Quantisation& grid) {
  const Number lowest = grid.real(lowest_value(dtype));
  const Number highest = grid.real(highest_value(dtype));
  const std::int64_t count = element_count(real.spec.shape);
  std::int64_t saturated = 0;
  for (std::int64_t i = 0; i < count; ++i) {
    const Number value = element_at(real.spec.dtype, real.bytes.view(), i);
    const bool is_held = value >= lowest - grid.scale && value <= highest + grid.scale;
    if (!is_held) ++saturated;
  }
  if (static_cast<double>(saturated) > most_saturated * static_cast<double>(count)) {
    throw BadInput(
        "the input holds real values from {:.4g} to {:.4g}, and {}% of those given lie outside "
        "that range. Scale them, or give its own steps in a file of {}",
        static_cast<double>(lowest), static_cast<double>(highest), saturated * 100 / count,
        dtype_name(dtype));
  }
  return quantised(real, dtype, grid);
}

// An array is a stack of the sequence's tensors, unless it has the rank of one of them.
Tensor read_sequence(const Port& port, const std::string& file) {
  Tensor tensor = read_sequence_file(file);
  if (tensor.spec.sequence) return tensor;
  Port stack = port;
  Shape& shape = tensor.spec.shape;
  if (shape.empty() || (port.dimensions && shape.size() + 1 == port.dimensions->size()))
    shape.insert(shape.begin(), 1);
  stack.set_shape(shape);
  tensor.spec.sequence = stack.spec().sequence;
  return tensor;
}

}  // namespace

std::optional<Number> parse_literal(const std::string& text) {
  if (lower_case(text) == "true") return 1;
  if (lower_case(text) == "false") return 0;
  if (const auto integer = parse_integer(text)) return static_cast<Number>(*integer);
  return parse_number(text);
}

Tensor filled_with(const Port& port, Number value) try {
  if (port.quantisation) {
    const Tensor real = filled_with({port.name, DType::float64, std::vector<Dimension>{}}, value);
    value = element_at(port.dtype,
                       quantised_in_range(real, port.dtype, *port.quantisation).bytes.view(), 0);
  }
  if (!is_numeric(port.dtype) || !can_hold(port.dtype, value))
    throw BadInput("{} does not fit {}", static_cast<double>(value), dtype_name(port.dtype));
  const TensorSpec spec = port.spec();
  std::string bytes(byte_size(port.dtype, spec.shape), '\0');
  const std::int64_t count = element_count(spec.shape);
  for (std::int64_t i = 0; i < count; ++i) set_element(port.dtype, bytes, i, value);
  return {spec, Blob(std::move(bytes))};
} catch (const BadInput& error) {
  throw BadInput("--input {}: {}", port.name, error.what());
}

GivenInput as_input(const Port& port, Tensor tensor) {
  const TensorSpec spec = tensor.spec;
  const bool as_steps = port.quantisation && spec.dtype == port.dtype;
  if (port.quantisation && !as_steps && is_numeric(spec.dtype))
    tensor = quantised_in_range(tensor, port.dtype, *port.quantisation);
  tensor = convert_elements(tensor, port.dtype);
  tensor.spec = {port.name, port.dtype, spec.shape, spec.sequence};
  return {tensor, as_steps};
}

GivenInput read_input(const Port& port, const std::string& file) try {
  if (port.kind != "tensor" && port.kind != "sequence")
    throw BadInput("it is a {}, and only tensors and sequences of them can be fed", port.kind);
  return as_input(port, port.kind == "tensor" ? read_tensor_file(file) : read_sequence(port, file));
} catch (const BadInput& error) {
  throw BadInput("--input {}: {}", port.name, error.what());
}

}  // namespace infermeter
