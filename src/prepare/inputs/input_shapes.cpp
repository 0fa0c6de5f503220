#include "prepare/inputs/input_shapes.hpp"

#include <algorithm>
#include <cstdint>
#include <set>

#include "base/error.hpp"
#include "base/text.hpp"
#include "model/shapes/size_formula.hpp"

namespace infermeter {
namespace {

std::vector<std::string> dimension_names(const std::vector<Port>& ports) {
  std::vector<std::string> names;
  for (const Port& port : ports) {
    for (const Dimension& dimension : port.dimensions.value_or(std::vector<Dimension>{})) {
      if (!dimension.name.empty() && !has(names, dimension.name)) names.push_back(dimension.name);
    }
  }
  return names;
}

// The key is the name of the dimension that a formula defines.
std::map<std::string, SizeFormula> formulas_of(const std::vector<Port>& ports) {
  const std::vector<std::string> names = dimension_names(ports);
  const auto is_dimension = [&](const std::string& name) { return has(names, name); };
  std::map<std::string, SizeFormula> formulas;
  for (const std::string& name : names) {
    // Optimum gives a decoder's mask this name, however many new tokens the mask covers.
    const bool is_mask = name == "past_sequence_length + 1" && is_dimension("sequence_length");
    const auto formula =
        SizeFormula::parse(is_mask ? "past_sequence_length + sequence_length" : name);
    // "batch-size" and "height/width" are plain names, unless their words are dimensions.
    if (formula && (name.find_first_of("+*( ") != std::string::npos || contains(name, "//") ||
                    std::ranges::all_of(formula->variables(), is_dimension)))
      formulas.emplace(name, *formula);
  }
  return formulas;
}

class Sizer {
 public:
  Sizer(const std::vector<Port>& declared, const Point& point)
      : ports_(declared), formulas_(formulas_of(declared)) {
    for (const auto& [name, size] : point.dims) bind(name, size, {"--dim " + name});
  }

  void set_shape(const std::string& input, const Shape& shape, const std::string& flag,
                 bool is_data) {
    Port& port = *std::ranges::find(ports_, input, &Port::name);
    const std::string origin = fmt::format("{} {}", flag, input);
    // Some exporters declare a scalar where they mean a single value of any rank.
    if (!port.dimensions || (port.dimensions->empty() && is_data && element_count(shape) == 1)) {
      port.set_shape(shape);
    }
    constexpr std::int64_t longest_sequence = 100'000;
    if (port.kind == "sequence" && !is_data && (shape.empty() || shape[0] > longest_sequence))
      throw BadInput("{} must begin with the sequence's length, up to {}", origin,
                     longest_sequence);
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
      if (!dimension.name.empty()) bind(dimension.name, shape[axis], {origin, is_data});
      dimension.size = shape[axis];
    }
  }

  std::vector<Port> finish() {
    for (std::size_t known = 0; known != sizes_.size();) {
      known = sizes_.size();
      for (const auto& [name, formula] : formulas_) apply(name, formula);
    }
    for (Port& port : ports_) {
      for (std::size_t axis = 0; port.dimensions && axis < port.dimensions->size(); ++axis) {
        auto& [size, name] = (*port.dimensions)[axis];
        if (!size && sizes_.contains(name)) size = sizes_.at(name);
        if (!size && axis == 0 && port.kind == "sequence") size = 1;
      }
    }
    return std::move(ports_);
  }

 private:
  struct Origin {
    std::string text;
    bool is_data = false;
  };

  // Real data may give one name two sizes, as exporters reuse names. Flags may not.
  void bind(const std::string& name, std::int64_t size, const Origin& origin) {
    const std::int64_t held = sizes_.try_emplace(name, size).first->second;
    const Origin& earlier = origins_.try_emplace(name, origin).first->second;
    if (held != size && !(earlier.is_data && origin.is_data)) {
      throw BadInput("dimension '{}' is {} by {}, but {} by {}", name, held, earlier.text, size,
                     origin.text);
    }
  }

  Origin origin_in(const std::vector<std::string>& names) const {
    std::vector<std::string> terms;
    bool is_data = true;
    for (const std::string& name : names) {
      terms.push_back(fmt::format("{}={}", name, sizes_.at(name)));
      is_data = is_data && origins_.at(name).is_data;
    }
    return {join(terms, " and "), is_data};
  }

  // A formula gives its own size, or that of its one unknown variable.
  void apply(const std::string& name, const SizeFormula& formula) {
    std::vector<std::string> unknown = formula.variables();
    std::erase_if(unknown, [&](const std::string& each) { return sizes_.contains(each); });
    if (unknown.empty()) {
      const std::int64_t size = formula.value(sizes_).value_or(-1);
      const Origin origin = origin_in(formula.variables());
      if (size < 0) throw BadInput("dimension '{}' has no size at {}", name, origin.text);
      bind(name, size, origin);
    } else if (unknown.size() == 1 && sizes_.contains(name)) {
      if (const auto size = formula.solve(unknown[0], sizes_.at(name), sizes_))
        bind(unknown[0], *size, origin_in({name}));
    }
  }

  std::vector<Port> ports_;
  std::map<std::string, SizeFormula> formulas_;
  SizeFormula::Sizes sizes_;
  std::map<std::string, Origin> origins_;
};

std::string dim_flag(const std::string& name) {
  const bool needs_quotes = name.find_first_of(" *()") != std::string::npos;
  return needs_quotes ? fmt::format("--dim '{}=N'", name) : fmt::format("--dim {}=N", name);
}

// Lists the open dimensions that follow from no others. A formula's variables stand in for it.
std::vector<std::string> free_sizes(const Port& port, const std::vector<Port>& all) {
  const auto formulas = formulas_of(all);
  std::set<std::string> known;
  for (const Port& other : all) {
    for (const auto& [size, name] : other.dimensions.value_or(std::vector<Dimension>{})) {
      if (size) known.insert(name);
    }
  }
  std::vector<std::string> names;
  for (const auto& [size, name] : port.dimensions.value()) {
    if (size) continue;
    const auto formula = formulas.find(name);
    for (const std::string& each :
         formula == formulas.end() ? std::vector{name} : formula->second.variables()) {
      if (each.empty() || !known.contains(each)) names.push_back(each);
    }
  }
  return names;
}

// Returns the flags that would close inputs of one shape.
std::vector<std::string> flags_for(const std::vector<const Port*>& alike,
                                   const std::vector<Port>& all) {
  const Port& port = *alike.front();
  std::vector<std::string> flags;
  std::vector<std::string> sizes{"SHAPE"};
  if (port.dimensions) {
    const std::vector<std::string> names = free_sizes(port, all);
    for (const std::string& name : names) flags.push_back(dim_flag(name));
    if (!has(names, "")) return flags;
    sizes.clear();
    for (const auto& [size, name] : *port.dimensions)
      sizes.push_back(size ? std::to_string(*size) : "N");
  }
  constexpr std::size_t most_listed = 3;
  flags.clear();
  for (const Port* each : alike) {
    flags.push_back(fmt::format("--shape {}={}", each->name, join(sizes, "x")));
    if (alike.size() > most_listed)
      return {fmt::format("{} (and so for the {} like it)", flags[0], alike.size() - 1)};
  }
  return flags;
}

}  // namespace

std::vector<std::string> size_names(const std::vector<Port>& declared) {
  std::vector<std::string> names = dimension_names(declared);
  for (const auto& [name, formula] : formulas_of(declared)) {
    for (const std::string& variable : formula.variables()) {
      if (!has(names, variable)) names.push_back(variable);
    }
  }
  return names;
}

std::vector<Port> size_inputs(const std::vector<Port>& declared, const Point& point,
                              const std::map<std::string, Shape>& file_shapes) {
  Sizer sizer(declared, point);
  for (const Port& port : declared) {
    if (const auto given = point.shapes.find(port.name); given != point.shapes.end()) {
      sizer.set_shape(port.name, given->second, "--shape", false);
    }
    if (const auto given = file_shapes.find(port.name); given != file_shapes.end()) {
      sizer.set_shape(port.name, given->second,
                      point.inputs.contains(port.name) ? "--input" : "the array for", true);
    }
  }
  return sizer.finish();
}

std::vector<Port> opened_for(std::vector<Port> declared, const Point& point,
                             const std::map<std::string, Shape>& file_shapes) {
  for (Port& port : declared) {
    if (!port.dimensions) continue;
    std::vector<Dimension>& dimensions = *port.dimensions;
    // An input file may set the batch. Any other difference in it is more likely a mistake.
    if (const auto file = file_shapes.find(port.name);
        file != file_shapes.end() && dimensions.size() > 1 &&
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
  std::vector<std::vector<const Port*>> open;
  for (const Port& port : inputs) {
    if (port.kind != "tensor" && port.kind != "sequence") {
      throw BadInput("input '{}' is a {}, and only tensors and sequences of them can be fed",
                     port.name, port.kind);
    }
    if (port.dtype == DType::unknown)
      throw BadInput("input '{}' has no known element type", port.name);
    if (port.shape()) continue;
    const auto alike = std::ranges::find(open, port.describe_shape(), [](const auto& ports) {
      return ports.front()->describe_shape();
    });
    (alike == open.end() ? open.emplace_back() : *alike).push_back(&port);
  }
  if (open.empty()) return;
  std::vector<std::string> described;
  std::vector<std::string> flags;
  for (const std::vector<const Port*>& alike : open) {
    described.push_back(
        fmt::format("'{}'{} ({})", alike[0]->name,
                    alike.size() > 1 ? fmt::format(" and {} more", alike.size() - 1) : "",
                    alike[0]->describe_shape()));
    for (const std::string& flag : flags_for(alike, inputs)) {
      if (!has(flags, flag)) flags.push_back(flag);
    }
  }
  throw BadInput("the file leaves open the size of input {}: add {}", join(described),
                 join(flags, " "));
}

}  // namespace infermeter
