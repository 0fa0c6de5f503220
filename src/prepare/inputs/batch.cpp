#include "prepare/inputs/batch.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "prepare/inputs/batch_axes.hpp"
#include "prepare/inputs/input_shapes.hpp"

namespace infermeter {
namespace {

using InputAxes = std::vector<InputAxis>;

// A probed axis needs several entries to show its fate, and every other open size needs some value.
constexpr std::int64_t probe_entries = 7;
constexpr std::int64_t probe_length = 32;

class BatchFinder {
 public:
  explicit BatchFinder(const BatchQuestion& question)
      : question_(question),
        asked_(question.point.batch),
        given_(size_inputs(question.declared, question.point, question.file_shapes)) {}

  BatchedModel find() {
    const InputAxes open = open_batch_axes(question_.declared);
    const InputAxes axes = open.empty() ? among_fixed_sizes() : among_open_sizes(open);
    BatchedModel found{.inputs = with_size(axes, size_of(axes).value_or(asked_.value_or(1)))};
    if (!axes.empty()) found.batch = dimension_at(found.inputs, axes[0]).size.value_or(1);
    found.batch = std::max<std::int64_t>(size_of(axes).value_or(found.batch), 1);
    if (asked_ && *asked_ != found.batch) overrule(found, axes, !open.empty());
    if (!guessed_.empty()) {
      found.guess = fmt::format("--dim {}=N", guessed_);
      found.warning = {
          "assumed_batch",
          fmt::format(
              "Dimension '{}' was taken as 1, but its entries are no batch: {}. Give it with {}.",
              guessed_, objection_, *found.guess)};
    }
    found.graph = std::move(graph_at(found.inputs));
    return found;
  }

 private:
  static const Dimension& dimension_at(const std::vector<Port>& ports, const InputAxis& at) {
    return ports[at.input].dimensions.value()[at.axis];
  }

  // Leading sizes that were each given on purpose may differ. The first is the batch.
  std::optional<std::int64_t> size_of(const InputAxes& axes) const {
    for (const InputAxis& at : axes) {
      if (const auto size = dimension_at(given_, at).size) return size;
    }
    return std::nullopt;
  }

  // Returns the inputs, with `size` on those of the axes that are still open.
  std::vector<Port> with_size(const InputAxes& axes, std::int64_t size) const {
    Point point = question_.point;
    for (const InputAxis& at : axes) {
      const Dimension& dimension = dimension_at(given_, at);
      if (!dimension.size && !dimension.name.empty()) point.dims[dimension.name] = size;
    }
    std::vector<Port> ports = size_inputs(question_.declared, point, question_.file_shapes);
    for (const auto& [input, axis] : axes) {
      std::optional<std::int64_t>& held = ports[input].dimensions.value()[axis].size;
      if (!held || resized_) held = resized_.value_or(size);
    }
    return ports;
  }

  Graph& graph_at(const std::vector<Port>& ports) {
    std::string key;
    for (const Port& port : ports) key += port.describe_shape() + " ";
    const auto known = graphs_.find(key);
    return known != graphs_.end() ? known->second : graphs_[key] = question_.analyse(ports);
  }

  // At sizes that the point does not ask for, a model may well be invalid.
  AxisFate probe(const InputAxes& axes) try {
    std::vector<Port> ports = with_size(axes, size_of(axes).value_or(probe_entries));
    for (Port& port : ports) {
      for (std::size_t axis = 0; port.dimensions && axis < port.dimensions->size(); ++axis) {
        std::optional<std::int64_t>& size = (*port.dimensions)[axis].size;
        size = size.value_or(probe_length);
      }
    }
    if (dimension_at(ports, axes[0]).size <= 1) return {};
    return trace_axis(graph_at(ports), ports, axes);
  } catch (const BadInput&) {
    return {};
  }

  // Traces the axes at the point's own sizes if those can show their fate, and else by a probe.
  AxisFate fate_of(const InputAxes& axes) {
    const std::vector<Port> ports = with_size(axes, size_of(axes).value_or(asked_.value_or(1)));
    const bool is_sized =
        std::ranges::all_of(ports, [](const Port& port) { return port.shape().has_value(); });
    if (!is_sized || dimension_at(ports, axes[0]).size <= 1) return probe(axes);
    return trace_axis(graph_at(ports), ports, axes);
  }

  InputAxes among_open_sizes(const InputAxes& open) {
    const std::int64_t size = size_of(open).value_or(asked_.value_or(1));
    // One is the right size for what is called a batch, and for a stack of images or frames.
    const bool one_is_right = size_of(open) || is_named_batch(dimension_at(given_, open[0])) ||
                              given_[open[0].input].dimensions.value().size() > 3;
    if (size <= 1 && one_is_right) return open;
    const AxisFate fate = fate_of(open);
    if (size == 1 ? fate.kind != AxisFate::Kind::mixed : !fate.rules_out_a_batch()) return open;
    objection_ = fate.cause;
    InputAxes second = sequence_first();
    // The file's author may have meant a batch, in a model that is right for one sample only.
    const Dimension& first = dimension_at(given_, open[0]);
    if (size > 1 || !is_batch_letter(first)) return second;
    guessed_ = first.name;
    return open;
  }

  InputAxes among_fixed_sizes() {
    std::vector<Port> declared = question_.declared;
    for (std::size_t i = 0; i < declared.size(); ++i) {
      if (!declared[i].dimensions || question_.resizable) declared[i] = given_[i];
    }
    const std::optional<std::size_t> main = main_input(given_);
    if (!main) {
      const std::int64_t batch = fixed_batch(declared, graph_at(given_));
      return batch > 1 && given_[0].shape() == Shape{batch} ? InputAxes{{0, 0}} : InputAxes{};
    }
    const std::size_t first_axis = given_[*main].batch_axis.value_or(0);
    const std::optional<std::int64_t> first = dimension_at(given_, {*main, first_axis}).size;
    const bool may_resize =
        question_.resizable && asked_ && dimension_at(declared, {*main, first_axis}).size;
    const std::int64_t batch = fixed_batch(declared, graph_at(given_));
    InputAxes axes = leading_axes(given_, batch > 1 ? batch : first.value_or(-1));
    const AxisFate fate = fate_of(axes.empty() ? InputAxes{{*main, first_axis}} : axes);
    if (fate.rules_out_a_batch()) {
      objection_ = fate.cause;
      axes = sequence_first();
    } else if (batch == 1 && !may_resize) {
      axes.clear();
    }
    return may_resize && !axes.empty() && size_of(axes) != asked_ ? resize(axes) : axes;
  }

  // The second axis is the batch if the graph mixes the first and keeps the second apart.
  InputAxes sequence_first() {
    InputAxes second = second_axes(given_);
    if (second.empty() || size_of(second) == 1) return second;
    return fate_of(second).kind == AxisFate::Kind::kept ? second : InputAxes{};
  }

  InputAxes resize(InputAxes axes) {
    const Point& point = question_.point;
    for (const InputAxis& at : axes) {
      const std::string& name = given_[at.input].name;
      if (point.shapes.contains(name) || question_.file_shapes.contains(name)) return axes;
    }
    resized_ = asked_;
    const std::vector<Port> ports = with_size(axes, asked_.value());
    const AxisFate fate = asked_ > 1 ? trace_axis(graph_at(ports), ports, axes) : AxisFate{};
    if (fate.rules_out_a_batch()) refuse_as_no_batch(fate.cause);
    given_ = ports;
    return axes;
  }

  [[noreturn]] void refuse_as_no_batch(const std::string& cause) const {
    throw BadInput(
        "--batch {} is not possible: the entries of the input would not be separate samples, as "
        "{}. Give a length with --shape",
        asked_.value(), cause);
  }

  // Tells whether the main input has as many entries as --batch says, where a batch could lie.
  bool has_asked_size() {
    const std::size_t main = main_input(given_).value_or(0);
    if (given_.empty() || !given_[main].dimensions || given_[main].dimensions->empty())
      return false;
    const std::optional<std::int64_t> first = dimension_at(given_, {main, 0}).size;
    if (first == asked_) return true;
    const InputAxes second = second_axes(given_);
    return first > 1 && size_of(second) == asked_ && !fate_of(second).rules_out_a_batch();
  }

  // A batch is no guess if it is called one, or if a file fixes it for its convolutions.
  void overrule(BatchedModel& found, const InputAxes& axes, bool is_open) {
    const std::int64_t asked = asked_.value();
    const bool is_certain = !axes.empty() && found.batch > 1 &&
                            (is_open ? is_named_batch(dimension_at(given_, axes[0]))
                                     : graph_at(found.inputs).layer_batch == found.batch);
    if (!is_certain && (asked == 1 || has_asked_size())) {
      found.warning = {"batch_overruled",
                       fmt::format("--batch {} changed no size, and only counts the samples in a "
                                   "call. The graph suggests {}.",
                                   asked, found.batch)};
      found.batch = asked;
      return;
    }
    if (!objection_.empty() && found.batch == 1) refuse_as_no_batch(objection_);
    if (is_open) {
      throw BadInput("the batch is {} by --batch, but {} by the sizes that were given", asked,
                     found.batch);
    }
    throw BadInput(
        "--batch {} is not possible: the file fixes the batch at {}. Export it with an open batch "
        "dimension",
        asked, found.batch);
  }

  const BatchQuestion& question_;
  std::optional<std::int64_t> asked_;
  std::vector<Port> given_;  // They have the sizes that the point gives, apart from --batch.
  std::optional<std::int64_t> resized_;  // This batch replaces a resizable file's own.
  std::string objection_;                // It says why the first axis is no batch, if it is none.
  std::string guessed_;                  // This dimension is no batch, and was taken as 1.
  std::map<std::string, Graph> graphs_;  // The key is the inputs' shapes.
};

}  // namespace

BatchedModel find_batch(const BatchQuestion& question) { return BatchFinder(question).find(); }

}  // namespace infermeter
