#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <numeric>

#include "model/onnx/analysis/rules.hpp"
#include "model/onnx/protos.hpp"
#include "model/operator_table.hpp"

// Operands are read with checked access. Whatever is unknown or out of range throws, and `fold`
// answers that the value is unknown.
namespace infermeter::onnx_format {
namespace {

using Numbers = std::vector<Number>;
using Position = Shape;

struct Operand {
  Shape shape;
  Numbers values;

  Operand(const NodeView& view, int slot)
      : shape(view.input(slot).shape.value()), values(view.numbers(slot).value()) {}

  // The operand broadcasts: `position` may have more dimensions, and size 1 takes any index.
  Number at(const Position& position) const {
    std::int64_t offset = 0;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      const std::int64_t index = position.at(position.size() - shape.size() + axis);
      if (shape[axis] != 1 && (index < 0 || index >= shape[axis])) throw std::out_of_range("index");
      offset = offset * shape[axis] + (shape[axis] == 1 ? 0 : index);
    }
    return values.at(offset);
  }
};

std::int64_t from_the_end(std::int64_t index, std::int64_t size) {
  return index < 0 ? index + size : index;
}

std::int64_t to_index(Number value) {
  if (!can_hold(DType::int64, value)) throw std::out_of_range("index");
  return static_cast<std::int64_t>(value);
}

// Computes the output from a function of each position in it.
Numbers tabulate(const NodeView& view, const std::function<Number(Position)>& element) {
  const Shape& shape = view.output().shape.value();
  Numbers values(element_count(shape));
  Position position(shape.size());
  for (Number& value : values) {
    value = element(position);
    for (auto axis = std::ssize(shape) - 1; axis >= 0 && ++position[axis] == shape[axis]; --axis) {
      position[axis] = 0;
    }
  }
  return values;
}

Numbers fold_shape(const NodeView& view) {
  const Shape& shape = view.input(0).shape.value();
  const auto start = std::max<std::int64_t>(
      from_the_end(int_attribute(view.node, "start", 0), std::ssize(shape)), 0);
  return tabulate(view, [&](const Position& at) { return shape.at(start + at.at(0)); });
}

Numbers fold_gather(const NodeView& view) {
  const Operand data(view, 0);
  const Operand indices(view, 1);
  const auto axis = from_the_end(int_attribute(view.node, "axis", 0), std::ssize(data.shape));
  const std::int64_t size = data.shape.at(axis);
  return tabulate(view, [&](Position at) {
    const auto first = at.begin() + axis;
    const auto last = first + std::ssize(indices.shape);
    const std::int64_t index = from_the_end(to_index(indices.at({first, last})), size);
    at.insert(at.erase(first, last), index);
    return data.at(at);
  });
}

Numbers fold_concat(const NodeView& view) {
  std::vector<Operand> parts;
  parts.reserve(view.inputs.size());
  for (int slot = 0; slot < view.node.input_size(); ++slot) parts.emplace_back(view, slot);
  return tabulate(view, [&](Position at) {
    const auto axis = from_the_end(int_attribute(view.node, "axis", 0), std::ssize(at));
    std::size_t part = 0;
    while (at.at(axis) >= parts.at(part).shape.at(axis)) at[axis] -= parts[part++].shape[axis];
    return parts[part].at(at);
  });
}

// The argument is an input from opset 10 on, and an attribute before.
Numbers slice_argument(const NodeView& view, int slot, std::string_view name) {
  if (view.has_input(slot)) return view.numbers(slot).value();
  const onnx::AttributeProto* attribute = find_attribute(view.node, name);
  return attribute == nullptr ? Numbers{}
                              : Numbers(attribute->ints().begin(), attribute->ints().end());
}

Numbers fold_slice(const NodeView& view) {
  const Operand data(view, 0);
  const Numbers starts = slice_argument(view, 1, "starts");
  const Numbers axes = slice_argument(view, 3, "axes");
  const Numbers steps = slice_argument(view, 4, "steps");
  return tabulate(view, [&](Position at) {
    for (std::size_t i = 0; i < starts.size(); ++i) {
      const auto axis = from_the_end(to_index(axes.empty() ? i : axes.at(i)), std::ssize(at));
      const std::int64_t size = data.shape.at(axis);
      const auto start =
          std::max<std::int64_t>(std::min(from_the_end(to_index(starts[i]), size), size - 1), 0);
      at.at(axis) = to_index(start + at.at(axis) * (steps.empty() ? 1 : steps.at(i)));
    }
    return data.at(at);
  });
}

Numbers fold_transpose(const NodeView& view) {
  const Operand data(view, 0);
  const onnx::AttributeProto* order = find_attribute(view.node, "perm");
  return tabulate(view, [&](const Position& at) {
    Position source(at.rbegin(), at.rend());
    for (int i = 0; order != nullptr && i < order->ints_size(); ++i) {
      source.at(order->ints(i)) = at.at(i);
    }
    return data.at(source);
  });
}

Numbers fold_constant_of_shape(const NodeView& view) {
  Number value = 0;
  if (const onnx::AttributeProto* attribute = find_attribute(view.node, "value")) {
    const Tensor fill = tensor_from(attribute->t()).value();
    if (element_count(fill.spec.shape) != 1) throw std::out_of_range("value");
    value = element_at(fill.spec.dtype, fill.bytes.view(), 0);
  }
  return tabulate(view, [&](const Position& /*at*/) { return value; });
}

Numbers fold_range(const NodeView& view) {
  const Number start = view.numbers(0).value().at(0);
  const Number step = view.numbers(2).value().at(0);
  return tabulate(view, [&](const Position& at) { return start + step * at.at(0); });
}

Numbers fold_size(const NodeView& view) {
  return {static_cast<Number>(element_count(view.input(0).shape.value()))};
}

// Folds only a reduction along the last axes.
Numbers fold_reduction(const NodeView& view) {
  const Operand data(view, 0);
  const Shape axes = working_axes(view, 0).value();
  const std::int64_t kept = std::ssize(data.shape) - std::ssize(axes);
  const bool is_single = element_count(view.output().shape.value()) == 1;
  const auto is_last = [&](std::int64_t axis) {
    return from_the_end(axis, std::ssize(data.shape)) >= kept;
  };
  if (data.values.empty() || (!is_single && !std::ranges::all_of(axes, is_last))) return {};
  const std::int64_t run =
      std::ssize(data.values) / std::max<std::int64_t>(element_count(*view.output().shape), 1);
  const auto reduce = [&](auto combine) {
    Numbers results;
    for (auto first = data.values.begin(); run > 0 && data.values.end() - first >= run;
         first += run)
      results.push_back(std::accumulate(first + 1, first + run, *first, combine));
    return results;
  };
  if (view.op() == "ReduceProd") return reduce(std::multiplies<>());
  if (view.op() == "ReduceSum") return reduce(std::plus<>());
  return view.op() == "ReduceMax" ? reduce(std::ranges::max) : reduce(std::ranges::min);
}

// PyTorch sorts the lengths of a packed sequence with TopK.
Numbers fold_top_values(const NodeView& view) {
  Operand data(view, 0);
  if (data.shape.size() != 1 || !is_integer(view.input(0).dtype())) return {};
  std::ranges::sort(data.values);
  if (int_attribute(view.node, "largest", 1) != 0) std::ranges::reverse(data.values);
  return tabulate(view, [&](const Position& at) { return data.at(at); });
}

using Arithmetic = Number (*)(const Numbers& operands);
using X = const Numbers&;
const std::map<std::string, Arithmetic> arithmetic{
    {"Abs", [](X x) { return std::fabs(x.at(0)); }},
    {"Add", [](X x) { return x.at(0) + x.at(1); }},
    {"And", [](X x) -> Number { return x.at(0) != 0 && x.at(1) != 0 ? 1 : 0; }},
    {"Ceil", [](X x) { return std::ceil(x.at(0)); }},
    {"Div", [](X x) { return x.at(0) / x.at(1); }},
    {"Equal", [](X x) -> Number { return x.at(0) == x.at(1) ? 1 : 0; }},
    {"Expand", [](X x) { return x.at(0); }},
    {"Floor", [](X x) { return std::floor(x.at(0)); }},
    {"Greater", [](X x) -> Number { return x.at(0) > x.at(1) ? 1 : 0; }},
    {"GreaterOrEqual", [](X x) -> Number { return x.at(0) >= x.at(1) ? 1 : 0; }},
    {"Less", [](X x) -> Number { return x.at(0) < x.at(1) ? 1 : 0; }},
    {"LessOrEqual", [](X x) -> Number { return x.at(0) <= x.at(1) ? 1 : 0; }},
    {"Max", [](X x) { return std::ranges::max(x); }},
    {"Min", [](X x) { return std::ranges::min(x); }},
    {"Mod", [](X x) { return x.at(0) - x.at(1) * std::floor(x.at(0) / x.at(1)); }},
    {"Mul", [](X x) { return x.at(0) * x.at(1); }},
    {"Neg", [](X x) { return -x.at(0); }},
    {"Not", [](X x) -> Number { return x.at(0) == 0 ? 1 : 0; }},
    {"Or", [](X x) -> Number { return x.at(0) != 0 || x.at(1) != 0 ? 1 : 0; }},
    {"Pow", [](X x) { return std::pow(x.at(0), x.at(1)); }},
    {"Reciprocal", [](X x) { return 1 / x.at(0); }},
    {"Round", [](X x) { return std::nearbyint(x.at(0)); }},
    {"Sqrt", [](X x) { return std::sqrt(x.at(0)); }},
    {"Sub", [](X x) { return x.at(0) - x.at(1); }},
    {"Where", [](X x) { return x.at(0) != 0 ? x.at(1) : x.at(2); }},
};

Numbers fold_arithmetic(const NodeView& view) {
  const Arithmetic operation = int_attribute(view.node, "fmod", 0) != 0
                                   ? [](const Numbers& x) { return std::fmod(x.at(0), x.at(1)); }
                                   : arithmetic.at(view.op());
  std::vector<Operand> operands{{view, 0}};
  for (int slot = 1; slot < view.node.input_size() && view.op() != "Expand"; ++slot) {
    operands.emplace_back(view, slot);
  }
  return tabulate(view, [&](const Position& at) {
    Numbers arguments;
    for (const Operand& operand : operands) arguments.push_back(operand.at(at));
    return operation(arguments);
  });
}

Numbers fold_unchanged(const NodeView& view) { return view.numbers(0).value(); }

using Folder = Numbers (*)(const NodeView&);

Folder folder_for(const std::string& op) {
  static const OperatorTable<Folder> folders{
      {fold_unchanged, "Cast CastLike Flatten Identity Reshape Squeeze Unsqueeze"},
      {fold_concat, "Concat"},
      {fold_constant_of_shape, "ConstantOfShape"},
      {fold_gather, "Gather"},
      {fold_range, "Range"},
      {fold_reduction, "ReduceMax ReduceMin ReduceProd ReduceSum"},
      {fold_shape, "Shape"},
      {fold_size, "Size"},
      {fold_slice, "Slice"},
      {fold_top_values, "TopK"},
      {fold_transpose, "Transpose"},
  };
  if (const Folder* folder = folders.find(op)) return *folder;
  return arithmetic.contains(op) ? fold_arithmetic : nullptr;
}

std::optional<Tensor> pack(const Numbers& values, DType dtype, const Shape& shape) {
  if (std::ssize(values) != element_count(shape)) return std::nullopt;
  std::string bytes(byte_size(dtype, shape), '\0');
  for (std::int64_t i = 0; i < std::ssize(values); ++i) {
    Number value = is_integer(dtype) ? std::trunc(values[i]) : values[i];
    if (dtype == DType::boolean) value = value == 0 ? 0 : 1;
    if (!can_hold(dtype, value)) return std::nullopt;
    set_element(dtype, bytes, i, value);
  }
  return Tensor{{"", dtype, shape}, Blob(std::move(bytes))};
}

}  // namespace

std::optional<Tensor> fold(const NodeView& view) {
  const Value& output = view.output();
  const Folder folder = folder_for(view.op());
  const bool reads_only_shape = view.op() == "Shape" || view.op() == "Size";
  if (folder == nullptr || !(reads_only_shape || view.input(0).contents) || !output.shape ||
      !is_numeric(output.dtype()) || element_count(*output.shape) > small_tensor_elements) {
    return std::nullopt;
  }
  try {
    return pack(folder(view), output.dtype(), *output.shape);
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

}  // namespace infermeter::onnx_format
