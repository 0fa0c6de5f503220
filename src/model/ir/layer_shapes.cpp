
#include "base/text.hpp"
#include "model/ir/values.hpp"
#include "model/shapes/shape_rules.hpp"

namespace infermeter::ir_format {
namespace {

using View = const LayerView&;

struct Window {
  std::int64_t span = 1;
  std::int64_t stride = 1;
  std::int64_t before = 0;
  std::int64_t after = 0;
  bool keeps_size = false;
};

Window window_along(const Layer& layer, std::size_t axis, std::int64_t kernel) {
  const std::int64_t dilation =
      layer.text("dilations").empty() ? 1 : layer.numbers("dilations").at(axis);
  Window window{.span = dilated(kernel, dilation),
                .stride = layer.numbers("strides").at(axis),
                .keeps_size = layer.text("auto_pad").starts_with("same")};
  if (window.keeps_size || layer.text("auto_pad") == "valid") return window;
  window.before = layer.numbers("pads_begin").at(axis);
  window.after = layer.numbers("pads_end").at(axis);
  return window;
}

// The kernel's sizes are the last of `kernel`.
Shape slide(const Layer& layer, Shape shape, const Shape& kernel) {
  const std::string rounding = layer.text("rounding_type");
  for (std::size_t axis = 2; axis < shape.size(); ++axis) {
    const Window window =
        window_along(layer, axis - 2, kernel.at(kernel.size() - shape.size() + axis));
    const std::int64_t size = shape[axis];
    const std::int64_t extra = rounding.starts_with("ceil") ? window.stride - 1 : 0;
    shape[axis] = window.keeps_size
                      ? window_positions(size, 1, window.stride)
                      : window_positions(saturating_sum(size, window.before + window.after + extra),
                                         window.span, window.stride);
    // PyTorch starts no window in the padding.
    if (rounding == "ceil_torch" && (shape[axis] - 1) * window.stride - window.before >= size)
      --shape[axis];
  }
  return shape;
}

Shape convolve(View view) {
  const Shape filter = view.shape(weights_slot(view.layer.type).value());
  Shape shape = slide(view.layer, view.shape(0), filter);
  shape.at(1) = view.layer.type.starts_with("Group")
                    ? saturating_product(filter.at(0), filter.at(1))
                    : filter.at(0);
  return shape;
}

Shape deconvolve(View view) {
  const Layer& layer = view.layer;
  const Shape filter = view.shape(1);
  Shape shape = view.shape(0);
  shape.at(1) = layer.type.starts_with("Group") ? saturating_product(filter.at(0), filter.at(2))
                                                : filter.at(1);
  for (std::size_t axis = 2; axis < shape.size(); ++axis) {
    const Window window =
        window_along(layer, axis - 2, filter.at(filter.size() - shape.size() + axis));
    const std::int64_t added =
        layer.text("output_padding").empty() ? 0 : layer.numbers("output_padding").at(axis - 2);
    shape[axis] =
        view.inputs.size() > 2
            ? view.integers(2).at(axis - 2)
            : saturating_sum(saturating_product(shape[axis] - 1, window.stride),
                             saturating_sum(window.span, added - window.before - window.after));
  }
  return shape;
}

Shape interpolate(View view) {
  const Layer& layer = view.layer;
  Shape shape = view.shape(0);
  for (const char* side : {"pads_begin", "pads_end"}) {
    const Shape pads = layer.text(side).empty() ? Shape{} : layer.numbers(side);
    for (std::size_t axis = 0; axis < pads.size(); ++axis)
      shape.at(axis) = saturating_sum(shape.at(axis), pads[axis]);
  }
  // One version takes both sizes and scales, and the next takes either.
  const bool takes_both = view.inputs.size() > 2 && !is_integer(view.input(2).port.dtype);
  const std::size_t axes_slot = takes_both ? 3 : 2;
  Shape axes = counted(0, std::ssize(shape), 1).integers.value();
  if (view.inputs.size() > axes_slot) axes = view.integers(axes_slot);
  if (!layer.text("axes").empty()) axes = layer.numbers("axes");
  for (std::size_t i = 0; i < axes.size(); ++i) {
    std::int64_t& size = shape[axis_of(axes[i], shape.size())];
    if (layer.text("shape_calculation_mode") != "scales") {
      size = view.integers(1).at(i);
      continue;
    }
    const double scaled =
        static_cast<double>(size) * (view.input(takes_both ? 2 : 1).reals.at(i) + 1e-6);
    size = scaled >= 0 && scaled < 1e15 ? static_cast<std::int64_t>(scaled) : -1;
  }
  return shape;
}

std::vector<KnownTensor> recur(View view) {
  const Shape input = view.shape(0);
  const std::int64_t hidden = view.layer.number("hidden_size");
  if (view.layer.type.ends_with("Cell")) return {2, KnownTensor{{input.at(0), hidden}}};
  const std::int64_t directions = view.layer.text("direction") == "bidirectional" ? 2 : 1;
  const KnownTensor state{{input.at(0), directions, hidden}};
  return {{{input.at(0), directions, input.at(1), hidden}}, state, state};
}

std::string equation_of(const Layer& layer) {
  std::string equation = layer.attributes.at("equation");
  std::erase(equation, ' ');
  return equation;
}

// Replaces the term's ellipsis by `count` digits.
std::string spelt_out(std::string term, std::size_t count) {
  const std::string digits = "9876543210";
  const std::size_t at = term.find("...");
  return at == std::string::npos ? term : term.replace(at, 3, digits.substr(digits.size() - count));
}

Shape contract(View view) {
  const std::map<char, std::int64_t> sizes = label_sizes(view);
  const std::string equation = equation_of(view.layer);
  const auto unnamed =
      std::ranges::count_if(sizes, [](const auto& each) { return each.first <= '9'; });
  std::string result = "...";
  for (const auto& [label, size] : sizes) {
    if (std::ranges::count(equation, label) == 1) result += label;
  }
  if (contains(equation, "->")) result = equation.substr(equation.find("->") + 2);
  Shape shape;
  for (const char label : spelt_out(result, unnamed)) shape.push_back(sizes.at(label));
  return shape;
}

}  // namespace

std::map<char, std::int64_t> label_sizes(View view) {
  const std::string equation = equation_of(view.layer);
  const std::vector<std::string> terms = split(equation.substr(0, equation.find("->")), ',');
  std::map<char, std::int64_t> sizes;
  for (std::size_t slot = 0; slot < terms.size(); ++slot) {
    const Shape shape = view.shape(slot);
    const std::string labels = spelt_out(terms[slot], shape.size() + 3 - terms[slot].size());
    for (std::size_t axis = 0; axis < labels.size(); ++axis)
      sizes[labels[axis]] = std::max(sizes[labels[axis]], shape.at(axis));
  }
  return sizes;
}

Shape window_of(const LayerView& view) try {
  const std::string& type = view.layer.type;
  if (type == "MaxPool" || type == "AvgPool") return view.layer.numbers("kernel");
  if (!contains(type, "Convolution")) return {};
  const Shape filters = view.shape(1);
  const std::ptrdiff_t first = type.starts_with("Group") ? 3 : 2;
  return {filters.begin() + std::min(first, std::ssize(filters)), filters.end()};
} catch (const std::exception&) {  // The filters' sizes are not known.
  return {};
}

std::optional<std::int64_t> channels_of_filters(const LayerView& view) try {
  if (view.layer.type == "Convolution") return view.shape(1).at(1);
  if (view.layer.type != "GroupConvolution") return std::nullopt;
  return saturating_product(view.shape(1).at(0), view.shape(1).at(2));
} catch (const std::exception&) {  // The filters' sizes are not known.
  return std::nullopt;
}

std::vector<KnownTensor> layer_results(View view) {
  const Layer& layer = view.layer;
  const std::string& type = layer.type;
  // A pooling's second output has the indices of its first.
  const auto each = [&](const Shape& shape) {
    return std::vector(layer.outputs.size(), KnownTensor{shape});
  };
  if (type.ends_with("Convolution")) return each(convolve(view));
  if (type.ends_with("BackpropData")) return each(deconvolve(view));
  if (type == "MaxPool" || type == "AvgPool")
    return each(slide(layer, view.shape(0), layer.numbers("kernel")));
  if (type == "AdaptiveAvgPool" || type == "AdaptiveMaxPool") {
    Shape shape = view.integers(1);
    shape.insert(shape.begin(), {view.shape(0).at(0), view.shape(0).at(1)});
    return each(shape);
  }
  if (type == "Interpolate") return each(interpolate(view));
  if (type == "MatMul") {
    return each(matrix_product(view.shape(0), view.shape(1), layer.is_set("transpose_a"),
                               layer.is_set("transpose_b")));
  }
  if (type == "Einsum") return each(contract(view));
  if (type == "ScaledDotProductAttention") {
    const Shape scores = matrix_product(view.shape(0), view.shape(1), false, true);
    return each(matrix_product(scores, view.shape(2), false, false));
  }
  return is_recurrent(type) ? recur(view) : std::vector<KnownTensor>{};
}

}  // namespace infermeter::ir_format
