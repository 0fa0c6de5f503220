#include "prepare/inputs/batch_axes.hpp"

#include <algorithm>
#include <set>

#include "base/text.hpp"

namespace infermeter {
namespace {

bool mentions(const std::string& name, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(parts, [&](std::string_view part) { return contains(name, part); });
}

bool has_several_dimensions(const Port& port) {
  return port.kind == "tensor" && port.dimensions && port.dimensions->size() > 1;
}

// Tells whether an open first dimension is the batch, in a model that names none "batch".
bool passes_for_batch(const Dimension& first, std::size_t rank) {
  const std::string name = lower_case(first.name);
  if (mentions(name, {"*", "+", "//", "("})) return false;
  if (name.empty() || is_batch_letter(first) || mentions(name, {"unk", "dynamic"})) return true;
  static const std::set<std::string> letters{"h", "w", "t", "l", "s"};
  return rank > 1 && !letters.contains(name) &&
         !mentions(name, {"seq", "len", "time", "step", "frame", "token", "height", "width", "node",
                          "edge", "point", "box"});
}

std::optional<std::size_t> open_batch_axis(const Port& port, bool some_input_names_batch) {
  if (!port.dimensions || port.dimensions->empty()) return std::nullopt;
  const std::vector<Dimension>& dimensions = *port.dimensions;
  const auto if_open = [&](std::size_t axis) {
    return axis < dimensions.size() && !dimensions[axis].size ? std::optional(axis) : std::nullopt;
  };
  const auto named = std::ranges::find_if(dimensions, is_named_batch);
  if (named != dimensions.end()) return named - dimensions.begin();
  if (port.batch_axis == 1) return if_open(1);
  if (port.kind != "tensor") return std::nullopt;
  const Dimension& first = dimensions[0];
  if (!first.name.empty() && std::ranges::count(dimensions, first.name, &Dimension::name) > 1)
    return std::nullopt;
  if (some_input_names_batch) return first.name.empty() ? if_open(0) : std::nullopt;
  if (passes_for_batch(first, dimensions.size())) return if_open(0);
  return dimensions.size() > 2 && is_batch_letter(dimensions[1]) ? if_open(1) : std::nullopt;
}

std::optional<std::int64_t> size_at(const Port& port, std::size_t axis) {
  return port.dimensions && axis < port.dimensions->size() ? (*port.dimensions)[axis].size
                                                           : std::nullopt;
}

// Adds the other dimensions that have the name of one of `axes`.
std::vector<InputAxis> with_namesakes(const std::vector<Port>& ports, std::vector<InputAxis> axes) {
  std::set<std::string> names;
  std::set<std::pair<std::size_t, std::size_t>> taken;
  for (const auto& [input, axis] : axes) {
    names.insert(ports[input].dimensions.value()[axis].name);
    taken.emplace(input, axis);
  }
  names.erase("");
  for (std::size_t input = 0; input < ports.size(); ++input) {
    const auto& dimensions = ports[input].dimensions;
    for (std::size_t axis = 0; dimensions && axis < dimensions->size(); ++axis) {
      if (names.contains((*dimensions)[axis].name) && !taken.contains({input, axis}))
        axes.push_back({input, axis});
    }
  }
  return axes;
}

}  // namespace

bool is_named_batch(const Dimension& dimension) {
  const std::string name = lower_case(dimension.name);
  const bool is_formula = name.find_first_of("*+/(") != std::string::npos;
  return (contains(name, "batch") && !is_formula) || name == "bs" || name == "bsz";
}

bool is_batch_letter(const Dimension& dimension) {
  const std::string name = lower_case(dimension.name);
  return name == "n" || name == "b";
}

std::optional<std::size_t> main_input(const std::vector<Port>& inputs) {
  const auto main = std::ranges::find_if(inputs, has_several_dimensions);
  return main == inputs.end() ? std::nullopt : std::optional<std::size_t>(main - inputs.begin());
}

std::vector<InputAxis> open_batch_axes(const std::vector<Port>& declared) {
  const bool batch_is_named = std::ranges::any_of(declared, [](const Port& port) {
    return port.dimensions && std::ranges::any_of(*port.dimensions, is_named_batch);
  });
  // If the main input's batch is not open, another's first size is a count of boxes or the like.
  const std::optional<std::size_t> main = main_input(declared);
  const bool main_is_fixed = !batch_is_named && main && !open_batch_axis(declared[*main], false);
  std::vector<InputAxis> axes;
  for (std::size_t input = 0; input < declared.size(); ++input) {
    const auto axis = open_batch_axis(declared[input], batch_is_named);
    if (!axis) continue;
    const Dimension& dimension = declared[input].dimensions.value()[*axis];
    if (main_is_fixed && !is_batch_letter(dimension)) continue;
    axes.insert(input == main ? axes.begin() : axes.end(), {input, *axis});
  }
  std::stable_partition(axes.begin(), axes.end(), [&](const InputAxis& at) {
    return is_named_batch(declared[at.input].dimensions.value()[at.axis]);
  });
  return with_namesakes(declared, axes);
}

std::vector<InputAxis> leading_axes(const std::vector<Port>& inputs, std::int64_t size) {
  std::vector<InputAxis> axes;
  for (std::size_t input = 0; input < inputs.size(); ++input) {
    const std::size_t axis = inputs[input].batch_axis.value_or(0);
    if (has_several_dimensions(inputs[input]) && size_at(inputs[input], axis) == size)
      axes.push_back({input, axis});
  }
  return with_namesakes(inputs, axes);
}

std::vector<InputAxis> second_axes(const std::vector<Port>& inputs) {
  const std::optional<std::size_t> main = main_input(inputs);
  if (!main) return {};
  const auto is_sequence_first = [&](const Port& port) {
    const bool holds_tokens = is_integer(port.dtype) && bits_per_element(port.dtype) >= 32;
    return has_several_dimensions(port) && port.dimensions->size() == (holds_tokens ? 2 : 3) &&
           size_at(port, 1) == size_at(inputs[*main], 1);
  };
  if (!is_sequence_first(inputs[*main])) return {};
  std::vector<InputAxis> axes;
  for (std::size_t input = *main; input < inputs.size(); ++input) {
    if (is_sequence_first(inputs[input])) axes.push_back({input, 1});
  }
  return with_namesakes(inputs, axes);
}

std::int64_t fixed_batch(const std::vector<Port>& declared, const Graph& graph) {
  // A layer's batch may be frames or patches, so an input must have it too.
  if (const auto batch = graph.layer_batch; batch && *batch > 0) {
    const auto has_it = [&](const Port& port) {
      return size_at(port, port.batch_axis.value_or(0)) == batch;
    };
    if (*batch == 1 || std::ranges::any_of(declared, has_it)) return *batch;
  }
  std::set<std::int64_t> leading;
  for (const Port& port : declared) {
    if (const auto size = size_at(port, 0); size && has_several_dimensions(port))
      leading.insert(*size);
  }
  // The inputs must agree on the batch, and it must come out again, unlike an image's channels.
  const std::int64_t size = leading.size() == 1 ? *leading.begin() : 1;
  const auto starts_with_it = [&](const Port& port) { return size_at(port, 0) == size; };
  return size > 1 && std::ranges::any_of(graph.outputs, starts_with_it) ? size : 1;
}

}  // namespace infermeter
