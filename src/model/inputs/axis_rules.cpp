#include "model/inputs/axis_rules.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "model/flow.hpp"
#include "model/operator_table.hpp"

namespace infermeter::axis_rules {
namespace {

using enum Trail::Kind;

enum class Family {
  other,
  sizes,
  opaque,
  reshape,
  transpose,
  stack,
  block,
  spatial,
  attention,
  product,
  einsum,
  recurrent,
  scan,
  gather,
  scatter,
};

// The names come from all formats. A part of a name counts only if no whole name matches.
Family family_of(const std::string& op) {
  using enum Family;
  static const OperatorTable<Family> names{
      {sizes, "shape shapeof size rank priorbox priorboxclustered"},
      {opaque,
       "if loop while tensoriterator nonzero unique compress detectionoutput "
       "proposal tflitedetectionpostprocess sequencemap"},
      {reshape, "reshape flatten squeeze unsqueeze expanddims"},
      {transpose, "transpose permute"},
      {stack, "pack onehot"},
      {block, "spacetobatch spacetobatchnd batchtospace batchtospacend"},
      {spatial,
       "stft lrn instancenormalization groupnormalization groupnorm gridsample "
       "depthtospace spacetodepth"},
      {einsum, "einsum"},
      {scan, "scan"},
      {other, "convert convertlike fakeconvert"},
  };
  static const std::vector<std::pair<std::string, Family>> parts{
      {"nonmax", opaque},   {"nms", opaque},      {"roi", opaque},
      {"conv", spatial},    {"pool", spatial},    {"attention", attention},
      {"matmul", product},  {"gemm", product},    {"fullyconnected", product},
      {"lstm", recurrent},  {"gru", recurrent},   {"rnn", recurrent},
      {"gather", gather},   {"scatter", scatter}, {"innerproduct", product},
      {"segment", scatter},
  };
  if (const Family* family = names.find(op)) return *family;
  for (const auto& [part, family] : parts) {
    if (contains(op, part)) return family;
  }
  return other;
}

bool holds_bookkeeping(DType dtype) {
  return dtype == DType::boolean || dtype == DType::int32 || dtype == DType::int64;
}

std::int64_t elements_after(const Shape& shape, std::int64_t axis) {
  return element_count({shape.begin() + axis + 1, shape.end()});
}

// A step follows one operand's entries to one output.
class Step {
 public:
  Step(const Port& output, const Operator& node, const std::vector<Operand>& operands,
       std::size_t slot, std::int64_t entries, Entries meaning)
      : node_(node),
        op_(plain_op(node.op)),
        operands_(operands),
        slot_(slot),
        entries_(entries),
        meaning_(meaning),
        from_(operands[slot].shape.value()),
        axis_(operands[slot].trail.axis),
        run_(operands[slot].trail.run),
        to_(output.shape()) {}

  Trail follow(Family family) const {
    switch (family) {
      case Family::reshape:
        return through_reshape();
      case Family::transpose:
        return through_transposition();
      case Family::stack:
        return by_size();
      case Family::block:
        return axis_ == 0 ? within(0, run_) : mixes();
      case Family::spatial:
        return through_spatial();
      case Family::attention:
        return slot_ == 0 && axis_ >= rank() - 2 ? mixes() : leading();
      case Family::product:
        return through_product();
      case Family::einsum:
        return through_einsum();
      case Family::recurrent:
        return through_recurrence();
      case Family::scan:
        return is_last() && works_along_it() ? mixes() : Trail{lost};
      case Family::gather:
        return slot_ == 0 ? from_table() : from_indices();
      case Family::scatter:
        return through_scatter();
      default:
        return node_.axes && slot_ == 0 ? along_axes() : elementwise();
    }
  }

 private:
  std::int64_t rank() const { return std::ssize(from_); }
  std::int64_t rank_added() const { return to_ ? std::ssize(*to_) - rank() : 0; }
  std::int64_t from_start(std::int64_t axis) const { return axis < 0 ? axis + rank() : axis; }
  bool is_last() const { return slot_ + 1 == node_.inputs.size(); }
  bool works_along_it() const {
    return std::ranges::any_of(node_.axes.value_or(Shape{}),
                               [&](std::int64_t axis) { return from_start(axis) == axis_; });
  }

  // Models sort lengths and merge masks across a batch, and their samples still stay apart.
  Trail mixes() const {
    if (meaning_ == Entries::positions) return mixed_positions();
    if (holds_bookkeeping(operands_[slot_].dtype)) return {lost};
    return {.kind = mixed, .mixer = &node_, .was_folded = from_[axis_] > entries_};
  }

  // A softmax, a convolution or attention keeps a result for each position. A sum over them does
  // not.
  Trail mixed_positions() const {
    const Family family = family_of(op_);
    const bool sums = family == Family::product || family == Family::einsum;
    if (!sums && rank_added() == 0 && fits(axis_)) return {placed, axis_, run_};
    const bool is_pooled =
        to_ && (sums || rank_added() < 0 || (rank_added() == 0 && to_->at(axis_) == 1));
    const bool rearranges = family == Family::reshape || family == Family::recurrent;
    return is_pooled && !rearranges ? Trail{.kind = mixed, .mixer = &node_} : Trail{lost};
  }

  bool has_axis(std::int64_t axis) const { return to_ && axis >= 0 && axis < std::ssize(*to_); }
  bool fits(std::int64_t axis) const { return has_axis(axis) && to_->at(axis) == from_[axis_]; }
  Trail at(std::int64_t axis) const { return fits(axis) ? Trail{placed, axis, run_} : by_size(); }
  Trail leading() const { return axis_ == 0 && fits(0) ? at(0) : Trail{lost}; }

  // The output's axis may hold other things too.
  Trail within(std::int64_t axis, std::int64_t run) const {
    const bool holds = has_axis(axis) && run > 0 && to_->at(axis) % (run * entries_) == 0;
    return holds ? Trail{placed, axis, run} : Trail{lost};
  }

  Trail by_size() const {
    if (!to_) return {lost};
    if (std::ranges::count(*to_, from_[axis_]) == 1)
      return {placed, std::ranges::find(*to_, from_[axis_]) - to_->begin(), run_};
    return element_count(*to_) % entries_ == 0 ? Trail{lost} : mixes();
  }

  // This also covers slices, paddings and joins. Shapes that broadcast are aligned at their ends.
  Trail elementwise() const {
    if (rank_added() < 0) return axis_ == 0 ? at(0) : by_size();
    const std::int64_t axis = axis_ + rank_added();
    if (fits(axis)) return at(axis);
    if (!to_ || rank_added() > 0) return by_size();
    const bool resamples = op_.starts_with("resize") || has({"interpolate", "upsample"}, op_);
    if (resamples || to_->at(axis) % entries_ != 0) return mixes();
    // What was folded into one sample stays so when it is joined with more of its kind.
    const bool is_folded = axis_ > 0 && from_[0] == 1 && from_[axis_] > entries_;
    return is_folded ? within(axis, to_->at(axis) / entries_) : Trail{lost};
  }

  // `stride` counts the output's elements from one entry to the next.
  Trail at_stride(std::int64_t stride) const {
    for (std::int64_t axis = 0; has_axis(axis); ++axis) {
      const std::int64_t after = elements_after(*to_, axis);
      if (after == 0 || stride % after != 0) continue;
      if (const Trail trail = within(axis, stride / after); trail.kind == placed) return trail;
    }
    return mixes();
  }

  Trail through_reshape() const {
    if (slot_ != 0 || !to_ || element_count(*to_) != element_count(from_) ||
        element_count(from_) == 0)
      return {lost};
    return at_stride(run_ * elements_after(from_, axis_));
  }

  // Filters that differ by sample, and norms by group, move the batch into the channels.
  Trail through_spatial() const {
    if (op_ == "instancenormalization" && axis_ == 1) return at(1);
    const bool has_own_filters = operands_.size() > 1 && operands_[1].trail.kind == placed;
    if (contains(op_, "conv") && has_own_filters) return {lost};
    return axis_ == 0 ? at(0) : mixes();
  }

  Trail through_transposition() const {
    if (!node_.axes) return by_size();
    return at(std::ranges::find(*node_.axes, axis_, [&](auto axis) { return from_start(axis); }) -
              node_.axes->begin());
  }

  Trail along_axes() const {
    if (works_along_it()) {
      // Dynamic quantisation takes the range of a whole batch.
      const bool takes_range = (op_ == "reducemax" || op_ == "reducemin") && rank() > 1 && to_ &&
                               element_count(*to_) == 1;
      return takes_range ? Trail{lost} : mixes();
    }
    if (rank_added() >= 0) return at(axis_);
    return at(axis_ - std::ranges::count_if(node_.axes.value(),
                                            [&](auto axis) { return from_start(axis) < axis_; }));
  }

  Trail through_product() const {
    if (!to_) return {lost};
    if (op_ == "fullyconnected" || op_ == "innerproduct") return through_dense_layer();
    if (slot_ == 2) return elementwise();
    const Shape summed = node_.axes && node_.axes->size() == 2 ? *node_.axes : Shape{-1, -2};
    if (rank() == 1 || from_start(summed[slot_ == 0 ? 0 : 1]) == axis_) return mixes();
    if (rank_added() < 0) return by_size();
    return at(axis_ < rank() - 2 ? axis_ + rank_added() : std::ssize(*to_) - (slot_ == 0 ? 2 : 1));
  }

  // A dense layer cuts its input into rows as long as its weights, whatever the input's shape.
  Trail through_dense_layer() const {
    const std::int64_t results = element_count(to_.value());
    const std::int64_t row = results == 0 ? 0 : node_.macs.value.value_or(0) / results;
    if (slot_ != 0 || row == 0 || element_count(from_) < row) return by_size();
    const std::int64_t stride = run_ * elements_after(from_, axis_);
    if (stride % row != 0) return mixes();
    return at_stride(stride / row * (results / (element_count(from_) / row)));
  }

  Trail through_einsum() const {
    const std::size_t arrow = node_.equation.find("->");
    const std::vector<std::string> terms = split(node_.equation.substr(0, arrow), ',');
    if (arrow == std::string::npos || slot_ >= terms.size()) return by_size();
    const std::string& term = terms[slot_];
    const std::string result = node_.equation.substr(arrow + 2);
    const auto dots = static_cast<std::int64_t>(std::min(term.find('.'), term.size()));
    const std::int64_t at_label = axis_ < dots ? axis_ : std::ssize(term) - rank() + axis_;
    if (at_label < 0 || at_label >= std::ssize(term) || (axis_ >= dots && at_label < dots + 3))
      return elementwise();
    const std::size_t found = result.find(term[at_label]);
    if (found == std::string::npos) return mixes();
    const auto axis = static_cast<std::int64_t>(found);
    return at(result.find('.') < found ? rank() + rank_added() - std::ssize(result) + axis : axis);
  }

  Trail through_recurrence() const {
    if (slot_ != 0) return {lost};
    if (works_along_it() || axis_ == rank() - 1) return mixes();
    return node_.axes || rank() == 2 ? at(axis_ == 0 ? 0 : rank() + rank_added() - 2) : by_size();
  }

  std::int64_t indexed_axis() const {
    const std::int64_t axis = node_.axes && !node_.axes->empty() ? node_.axes->front() : 0;
    const std::optional<Shape>& table = operands_[0].shape;
    return axis < 0 && table ? axis + std::ssize(*table) : axis;
  }

  Trail from_table() const {
    if (axis_ != indexed_axis()) return at(axis_ < indexed_axis() ? axis_ : axis_ + rank_added());
    if (operands_.size() < 2) return {lost};
    const Trail::Kind indices = operands_[1].trail.kind;
    // Indices into a flattened batch, or tuples of indices, may each stay within their sample.
    const bool picks_rows = from_[axis_] == entries_ && op_ == "gather";
    if (indices == foreign || (indices == placed && picks_rows)) return mixes();
    const bool picks_one = rank_added() < 0 && op_ == "gather";
    const bool picks_some = to_ && element_count(*to_) % entries_ != 0;
    return indices == none && (picks_one || picks_some) ? mixes() : Trail{lost};
  }

  Trail from_indices() const {
    const bool inserts = op_ == "gather" || op_ == "gatherblockquantized";
    if (operands_[0].trail.kind == placed && operands_[0].trail.axis != indexed_axis())
      return {lost};
    return at(inserts ? indexed_axis() + axis_ : axis_);
  }

  Trail through_scatter() const {
    if (slot_ != 0 || operands_.size() < 2) return {lost};
    return axis_ == indexed_axis() && operands_[1].trail.kind == foreign ? mixes() : at(axis_);
  }

  const Operator& node_;
  std::string op_;
  const std::vector<Operand>& operands_;
  std::size_t slot_;
  std::int64_t entries_;
  Entries meaning_;
  const Shape& from_;
  std::int64_t axis_;
  std::int64_t run_;
  std::optional<Shape> to_;
};

// TFLite's WHERE lists positions, and a dynamic quantisation's scale is that of a whole batch.
bool hides_entries(const Port& output, const Operator& node, Family family) {
  return family == Family::opaque || (node.op == "WHERE" && node.inputs.size() == 1) ||
         (node.conversion == Operator::Conversion::quantises && output.shape() == Shape{});
}

// Positions reach a result by any way that keeps them, as by a residual connection.
bool prevails_among_positions(Trail::Kind kind, Trail::Kind other) {
  static const std::vector order{none, foreign, mixed, lost, placed};
  return std::ranges::find(order, kind) > std::ranges::find(order, other);
}

}  // namespace

Trail trail_of(const Port& output, const Operator& node, const std::vector<Operand>& operands,
               std::int64_t entries, Entries meaning) {
  const Family family = family_of(plain_op(node.op));
  Trail result;
  if (family == Family::sizes) return result;
  for (std::size_t slot = 0; slot < operands.size(); ++slot) {
    Trail trail = operands[slot].trail;
    if (trail.kind == placed) {
      const bool is_hidden = hides_entries(output, node, family) || slot >= node.inputs.size();
      trail = is_hidden ? Trail{lost}
                        : Step(output, node, operands, slot, entries, meaning).follow(family);
    }
    if (meaning == Entries::positions) {
      if (prevails_among_positions(trail.kind, result.kind)) result = trail;
      continue;
    }
    // Entries in two places are paired with each other, as in attention.
    const bool crosses = trail.kind == placed && result.kind == placed && trail.axis != result.axis;
    if (crosses && holds_bookkeeping(output.dtype)) return {lost};
    if (crosses) {
      const bool was_folded = output.shape().value().at(trail.axis) > entries;
      trail = {.kind = mixed, .mixer = &node, .was_folded = was_folded};
    }
    if (trail.kind > result.kind) result = trail;
  }
  return result;
}

}  // namespace infermeter::axis_rules
