#include "prepare/input_shapes.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "base/error.hpp"
#include "base/text.hpp"

namespace infermeter {
namespace {

bool is_named_batch(const Dimension& dimension) {
  const std::string name = lower_case(dimension.name);
  const bool is_formula = name.find_first_of("*+") != std::string::npos;
  return (contains(name, "batch") && !is_formula) || name == "bs" || name == "bsz";
}

bool mentions(const std::string& name, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(parts, [&](std::string_view part) { return contains(name, part); });
}

bool has_several_dimensions(const Port& port) {
  return port.dimensions && port.dimensions->size() > 1;
}

bool is_batch_letter(const Dimension& dimension) {
  const std::string name = lower_case(dimension.name);
  return name == "n" || name == "b";
}

// Whether an open first dimension is the batch, in a model that names none "batch".
bool passes_for_batch(const Dimension& first, std::size_t rank) {
  const std::string name = lower_case(first.name);
  if (name.empty() || is_batch_letter(first) || mentions(name, {"unk", "dynamic"})) return true;
  static const std::set<std::string> letters{"h", "w", "t", "l", "s"};
  return rank > 1 && !letters.contains(name) &&
         !mentions(name, {"*", "+", "seq", "len", "time", "step", "frame", "token", "height",
                          "width", "node", "edge", "point", "box"});
}

// The input's open batch dimension, if it has one.
std::optional<std::size_t> open_batch_axis(const Port& port, bool some_input_names_batch) {
  if (!port.dimensions || port.dimensions->empty()) return std::nullopt;
  const std::vector<Dimension>& dimensions = *port.dimensions;
  const auto if_open = [&](std::size_t axis) {
    return axis < dimensions.size() && !dimensions[axis].size ? std::optional(axis) : std::nullopt;
  };
  const auto named = std::ranges::find_if(dimensions, is_named_batch);
  if (named != dimensions.end()) return named - dimensions.begin();
  if (port.batch_axis == 1) return if_open(1);
  const Dimension& first = dimensions[0];
  if (!first.name.empty() && std::ranges::count(dimensions, first.name, &Dimension::name) > 1)
    return std::nullopt;
  if (some_input_names_batch) return first.name.empty() ? if_open(0) : std::nullopt;
  if (passes_for_batch(first, dimensions.size())) return if_open(0);
  return dimensions.size() > 2 && is_batch_letter(dimensions[1]) ? if_open(1) : std::nullopt;
}

class Sizer {
 public:
  Sizer(const std::vector<Port>& declared, const Point& point) : sized_{declared} {
    find_batch_dimensions();
    if (point.batch) batch_ = {*point.batch, "--batch"};
    for (const std::string& name : batch_names_) {
      if (point.batch) bind(name, *point.batch, "--batch");
    }
    for (const auto& [name, size] : point.dims) bind(name, size, "--dim " + name);
  }

  // Real data may give one name two sizes, as exporters reuse names. Flags may not.
  void set_shape(const std::string& input, const Shape& shape, const std::string& flag,
                 bool is_data) {
    Port& port = *std::ranges::find(sized_.ports, input, &Port::name);
    const std::string origin = fmt::format("{} {}", flag, input);
    // Some exporters declare a scalar where they mean a single value of any rank.
    if (!port.dimensions || (port.dimensions->empty() && is_data && element_count(shape) == 1)) {
      port.set_shape(shape);
    }
    std::vector<Dimension>& dimensions = port.dimensions.value();
    const auto fits = [](const Dimension& dimension, std::int64_t size) {
      return dimension.size.value_or(size) == size;
    };
    if (!std::ranges::equal(dimensions, shape, fits)) {
      // "1,3,224,224" is a list of four shapes with one dimension each.
      const bool used_commas = !is_data && shape.size() == 1 && dimensions.size() > 1;
      throw BadInput("{} has the shape {}, but that input is {}{}", origin, format_shape(shape),
                     port.describe_shape(), used_commas ? "; write it like 1x3x224x224" : "");
    }
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      Dimension& dimension = dimensions[axis];
      if (dimension.size) continue;

      if (!dimension.name.empty()) bind(dimension.name, shape[axis], origin, is_data);
      if (batch_axes_.contains({input, axis})) note_batch(shape[axis], origin);
      dimension.size = shape[axis];
    }
  }

  SizedInputs finish() {
    for (const std::string& name : batch_names_) {
      if (sizes_.contains(name)) note_batch(sizes_[name].size, sizes_[name].origin);
    }
    const std::int64_t batch = batch_ ? batch_->size : 1;
    for (Port& port : sized_.ports) {
      for (std::size_t axis = 0; port.dimensions && axis < port.dimensions->size(); ++axis) {
        auto& [size, name] = (*port.dimensions)[axis];
        if (!size) size = size_named(name);
        if (!size && batch_axes_.contains({port.name, axis})) size = batch;
        if (!size && batch_names_.contains(name)) size = batch;
      }
    }
    if (!batch_axes_.empty()) sized_.batch = std::max<std::int64_t>(batch, 1);
    return std::move(sized_);
  }

 private:
  struct Setting {
    std::int64_t size = 0;
    std::string origin;
    bool is_data = false;
  };

  void find_batch_dimensions() {
    const bool batch_is_named = std::ranges::any_of(sized_.ports, [](const Port& port) {
      return port.dimensions && std::ranges::any_of(*port.dimensions, is_named_batch);
    });
    // If the main input's batch is not open, another's first size is a count of boxes or the like.
    const auto main = std::ranges::find_if(sized_.ports, has_several_dimensions);
    const bool main_is_fixed =
        !batch_is_named && main != sized_.ports.end() && !open_batch_axis(*main, false);
    for (const Port& port : sized_.ports) {
      const auto axis = open_batch_axis(port, batch_is_named);
      if (!axis) continue;
      const Dimension& dimension = port.dimensions.value()[*axis];
      if (main_is_fixed && !is_batch_letter(dimension)) continue;
      batch_axes_.emplace(port.name, *axis);
      if (!dimension.name.empty()) batch_names_.insert(dimension.name);
    }
  }

  // Exporters name a dimension after the sum that it is: "past_sequence_length + 1".
  std::optional<std::int64_t> size_named(const std::string& name) const {
    if (const auto known = sizes_.find(name); known != sizes_.end()) return known->second.size;
    if (!contains(name, "+")) return std::nullopt;
    std::int64_t sum = 0;
    for (const std::string& term : split(name, '+')) {
      const auto size = sizes_.contains(term) ? sizes_.at(term).size : parse_integer(term);
      if (!size || *size < 0) return std::nullopt;
      sum = saturating_sum(sum, *size);
    }
    return sum;
  }

  void bind(const std::string& name, std::int64_t size, const std::string& origin,
            bool is_data = false) {
    const Setting& held = sizes_.try_emplace(name, Setting{size, origin, is_data}).first->second;
    if (held.size != size && !(held.is_data && is_data)) {
      throw BadInput("dimension '{}' is {} by {}, but {} by {}", name, held.size, held.origin, size,
                     origin);
    }
  }

  // Leading sizes that were each given on purpose may differ. The first is the batch.
  void note_batch(std::int64_t size, const std::string& origin) {
    if (!batch_) batch_ = {size, origin};
    if (batch_->size != size && batch_->origin == "--batch") {
      throw BadInput("the batch is {} by --batch, but {} by {}", batch_->size, size, origin);
    }
  }

  SizedInputs sized_;
  std::set<std::pair<std::string, std::size_t>> batch_axes_;
  std::set<std::string> batch_names_;
  std::optional<Setting> batch_;
  std::map<std::string, Setting> sizes_;
};

// The flags that would close the port's dimensions.
std::vector<std::string> flags_for(const Port& port) {
  if (!port.dimensions) return {fmt::format("--shape {}=SHAPE", port.name)};
  std::vector<std::string> flags;
  std::vector<std::string> sizes;
  bool all_named = true;
  for (const auto& [size, name] : *port.dimensions) {
    sizes.push_back(size ? std::to_string(*size) : "N");
    if (!size)
      flags.push_back(
          fmt::format(fmt::runtime(contains(name, " ") ? "--dim '{}=N'" : "--dim {}=N"), name));
    all_named = all_named && (size || !name.empty());
  }
  if (all_named) return flags;
  return {fmt::format("--shape {}={}", port.name, join(sizes, "x"))};
}

}  // namespace

SizedInputs size_inputs(const std::vector<Port>& declared, const Point& point,
                        const std::map<std::string, Shape>& file_shapes) {
  Sizer sizer(declared, point);
  for (const Port& port : declared) {
    if (const auto given = point.shapes.find(port.name); given != point.shapes.end()) {
      sizer.set_shape(port.name, given->second, "--shape", false);
    }
    if (const auto given = file_shapes.find(port.name); given != file_shapes.end()) {
      sizer.set_shape(port.name, given->second, "--input", true);
    }
  }
  SizedInputs sized = sizer.finish();
  // A later input may be empty, as a decoder's cache is at first. An empty first one times nothing.
  if (!declared.empty() && !file_shapes.contains(declared[0].name) && !declared[0].shape()) {
    const std::optional<Shape> shape = sized.ports[0].shape();
    if (shape && element_count(*shape) == 0) {
      throw BadInput("input '{}' would be empty, with the shape {}", declared[0].name,
                     format_shape(*shape));
    }
  }
  return sized;
}

std::vector<Port> opened_for(std::vector<Port> declared, const Point& point,
                             const std::map<std::string, Shape>& file_shapes) {
  const auto main = std::ranges::find_if(declared, has_several_dimensions);
  const std::int64_t own_batch =
      main == declared.end() ? -1 : main->dimensions->front().size.value_or(-1);
  for (Port& port : declared) {
    if (!port.dimensions) continue;
    std::vector<Dimension>& dimensions = *port.dimensions;
    if (point.batch && has_several_dimensions(port) && dimensions[0].size == own_batch)
      dimensions[0].size.reset();
    // An input file may set the batch. Any other difference in it is more likely a mistake.
    if (const auto file = file_shapes.find(port.name);
        file != file_shapes.end() && has_several_dimensions(port) &&
        file->second.size() == dimensions.size() && file->second[0] != dimensions[0].size) {
      dimensions[0].size.reset();
    }
    const auto given = point.shapes.find(port.name);
    if (given == point.shapes.end() || given->second.size() != dimensions.size()) continue;
    for (std::size_t axis = 0; axis < dimensions.size(); ++axis) {
      if (dimensions[axis].size != given->second[axis]) dimensions[axis].size.reset();
    }
  }
  return declared;
}

void require_runnable(const std::vector<Port>& inputs) {
  std::vector<std::string> open;
  std::vector<std::string> flags;
  for (const Port& port : inputs) {
    if (port.kind != "tensor") {
      throw BadInput("input '{}' is a {}, and only tensors can be fed", port.name, port.kind);
    }
    if (port.dtype == DType::unknown)
      throw BadInput("input '{}' has no known element type", port.name);
    if (port.shape()) continue;
    open.push_back(fmt::format("'{}' ({})", port.name, port.describe_shape()));
    for (const std::string& flag : flags_for(port)) {
      if (std::ranges::find(flags, flag) == flags.end()) flags.push_back(flag);
    }
  }
  if (!open.empty()) {
    throw BadInput("the file leaves open the size of input {}: add {}", join(open),
                   join(flags, " "));
  }
}

std::int64_t fixed_batch(const std::vector<Port>& declared, const Graph& graph) {
  const auto size_at = [](const Port& port, std::size_t axis) {
    return port.dimensions && axis < port.dimensions->size() ? (*port.dimensions)[axis].size
                                                             : std::nullopt;
  };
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
  // Inputs must agree on it, and it must come out again, unlike an image's channels.
  const std::int64_t size = leading.size() == 1 ? *leading.begin() : 1;
  const auto starts_with_it = [&](const Port& port) { return size_at(port, 0) == size; };
  return size > 1 && std::ranges::any_of(graph.outputs, starts_with_it) ? size : 1;
}

}  // namespace infermeter
