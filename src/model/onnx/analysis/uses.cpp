#include <algorithm>
#include <map>
#include <set>

#include "model/onnx/analysis/rules.hpp"
#include "model/onnx/protos.hpp"
#include "model/operator_table.hpp"

namespace infermeter::onnx_format {
namespace {

using Role = Use::Role;
constexpr int every_slot = -1;

// These roles need no look at sizes or constants.
std::optional<Role> plain_role(const std::string& op, int slot) {
  using enum Use::Role;
  static const OperatorTable<std::map<int, Role>> roles{
      {{{0, passes}},
       "Abs Cast CastLike Ceil Clip Compress Flatten Floor Gather GatherElements GatherND Identity "
       "Relu Round Transpose"},
      {{{0, extent}}, "BlackmanWindow ConstantOfShape HammingWindow HannWindow Loop"},
      {{{every_slot, passes}}, "Concat Max Min"},
      {{{0, transforms}, {1, offset}}, "CumSum ReduceSum"},
      {{{1, extent}}, "DFT OneHot SplitToSequence Upsample"},
      {{{0, transforms}, {1, divisor}}, "Div"},
      {{{0, passes}, {1, extent}}, "Expand Reshape Split Tile TopK"},
      {{{0, passes}, {1, divisor}}, "Mod"},
      {{{every_slot, transforms}}, "Mul"},
      {{{0, transforms}}, "Neg"},
      {{{2, extent}}, "NonMaxSuppression"},
      {{{0, passes}, {1, offset}, {3, offset}}, "Pad"},
      {{{0, offset}, {1, extent}, {2, extent}}, "Range"},
      {{{0, passes}, {1, offset}}, "ReduceMax ReduceMean ReduceMin Squeeze Trilu Unsqueeze"},
      {{{0, divisor}}, "Reciprocal"},
      {{{2, extent}, {3, extent}}, "Resize"},
      {{{1, extent}, {3, extent}}, "STFT"},
      {{{0, passes}, {1, offset}, {2, extent}, {3, offset}, {4, extent}}, "Slice"},
      {{{1, passes}, {2, passes}}, "Where"},
  };
  const auto* by_slot = roles.find(op);
  if (by_slot == nullptr) return std::nullopt;
  const auto found = by_slot->find(by_slot->contains(every_slot) ? every_slot : slot);
  return found == by_slot->end() ? std::nullopt : std::optional(found->second);
}

// Where the size is unknown, zero is the one index that is sure to exist.
Use index_below(std::optional<std::int64_t> size) {
  return {.role = Role::index, .high = std::max<std::int64_t>(size.value_or(1), 1) - 1};
}

// One index tuple spans several axes of the data, so the smallest of them bounds it.
Use tuple_index(const NodeView& view) {
  const std::int64_t first = int_attribute(view.node, "batch_dims", 0);
  const auto axes = std::min<std::int64_t>(view.input_size(1, -1).value_or(32), 32);
  std::int64_t smallest = view.input_size(0, first).value_or(1);
  for (std::int64_t i = 1; i < axes && smallest > 1; ++i) {
    smallest = std::min(smallest, view.input_size(0, first + i).value_or(1));
  }
  return index_below(smallest);
}

// Returns a constant's least and greatest value, if all are integers of ordinary size.
std::optional<std::pair<std::int64_t, std::int64_t>> constant_range(const NodeView& view,
                                                                    int slot) {
  const auto values = view.numbers(slot);
  const auto is_ordinary = [](Number value) { return can_hold(DType::int32, value); };
  if (!values || values->empty() || !std::ranges::all_of(*values, is_ordinary)) return std::nullopt;
  const auto [low, high] = std::ranges::minmax(*values);
  return std::pair{static_cast<std::int64_t>(low), static_cast<std::int64_t>(high)};
}

// The ids of words, segments and positions each index a table of their own.
std::optional<Use> embedding_index(const NodeView& view, int slot) {
  static const std::map<int, int> table_slots{{0, 2}, {1, 4}, {8, 3}};
  if (!table_slots.contains(slot)) return std::nullopt;
  return index_below(view.input_size(table_slots.at(slot), 0));
}

std::optional<Use> index_use(const NodeView& view, int slot) {
  static const std::set<std::string> along_axis{"Gather", "GatherBlockQuantized", "GatherElements",
                                                "Scatter", "ScatterElements"};
  const std::string& op = view.op();
  if (op == "OneHot" && slot == 0) {
    const auto depth = constant_range(view, 1);
    return index_below(depth ? depth->first : 1);
  }
  if (op.ends_with("EmbedLayerNormalization")) return embedding_index(view, slot);
  if (op == "RoiAlign" && slot == 2) return index_below(view.input_size(0, 0));
  if (op == "RotaryEmbedding" && slot == (is_contrib(view.node) ? 1 : 3))
    return index_below(view.input_size(is_contrib(view.node) ? 2 : 1, 0));
  if (op == "GroupQueryAttention" && slot == 9) return index_below(view.input_size(7, 0));
  if (slot != 1) return std::nullopt;
  if (along_axis.contains(op)) {
    return index_below(view.input_size(
        0, int_attribute(view.node, is_contrib(view.node) ? "gather_axis" : "axis", 0)));
  }
  if (op == "GatherND" || op == "ScatterND") return tuple_index(view);
  if (op == "ArrayFeatureExtractor") return index_below(view.input_size(0, -1));
  if (op.ends_with("Loss")) return index_below(view.input_size(0, 1));
  return std::nullopt;
}

std::optional<Use> length_use(const NodeView& view, int slot) {
  const std::string& op = view.op();
  // Slot 5 has each sample's last position, and slot 6 the longest length.
  if (op == "GroupQueryAttention" && (slot == 5 || slot == 6)) {
    const std::int64_t total =
        view.input_size(3, 2).value_or(0) + view.input_size(0, 1).value_or(1);
    return Use{.role = Role::length, .high = slot == 5 ? total - 1 : total};
  }
  const bool recurrent = (op.ends_with("LSTM") || op == "GRU" || op == "RNN") && slot == 4;
  if (!recurrent && !(op == "ReverseSequence" && slot == 1)) return std::nullopt;
  const std::int64_t time_axis = int_attribute(view.node, recurrent ? "layout" : "time_axis", 0);
  return Use{.role = Role::length, .high = view.input_size(0, time_axis).value_or(1)};
}

// A mask is made from lengths by comparing them with the positions 0, 1, 2...
std::optional<Use> masking_use(const NodeView& view, int slot) {
  const std::string& op = view.op();
  const bool is_bound =
      slot == 1 ? op == "Less" || op == "GreaterOrEqual" : op == "Greater" || op == "LessOrEqual";
  if (!is_bound || !is_integer(view.input(slot).dtype())) return std::nullopt;
  const auto positions = constant_range(view, 1 - slot);
  const auto is_gap = [](Number a, Number b) { return b != a + 1 && b != 0; };
  const std::vector<Number> values = view.numbers(1 - slot).value_or(std::vector<Number>{});
  if (!positions || positions->first != 0 || positions->second == 0 ||
      std::ranges::adjacent_find(values, is_gap) != values.end())
    return std::nullopt;
  return Use{.role = Role::length, .high = positions->second + 1};
}

std::optional<Use> arithmetic_use(const NodeView& view, int slot) {
  const std::string& op = view.op();
  if ((op != "Add" && op != "Sub" && op != "Equal") || slot > 1) return std::nullopt;
  const auto other = constant_range(view, 1 - slot);
  if (op == "Equal") {
    return other ? std::optional(Use{.role = Role::compared, .high = other->second}) : std::nullopt;
  }
  if (!other || (op == "Sub" && slot == 1)) return Use{.role = Role::transforms};
  return op == "Add" ? Use{.low = other->first, .high = other->second}
                     : Use{.low = -other->second, .high = -other->first};
}

std::optional<Use> use_of(const NodeView& view, int slot) {
  // Before opset 11, Resize has its scales where it now has a region.
  if (view.op() == "Resize" && view.inputs.size() == 2 && slot == 1)
    return Use{.role = Role::extent};
  if (const auto role = plain_role(view.op(), slot)) return Use{.role = *role};
  if (auto use = index_use(view, slot)) return use;
  if (auto use = length_use(view, slot)) return use;
  if (auto use = masking_use(view, slot)) return use;
  return arithmetic_use(view, slot);
}

}  // namespace

void add_uses(const NodeView& view, std::vector<Use>& uses) {
  for (int slot = 0; slot < view.node.input_size(); ++slot) {
    if (!view.has_input(slot) || view.input(slot).constant) continue;
    std::optional<Use> use = use_of(view, slot);
    if (!use) continue;
    use->tensor = view.node.input(slot);
    use->results.assign(view.node.output().begin(), view.node.output().end());
    if (view.op() == "TopK") use->results.resize(1);  // The second output is positions.
    use->consumer = describe_node(view.node);
    uses.push_back(std::move(*use));
  }
}

bool is_data_dependent(const NodeView& view) {
  static const std::set<std::string> ops{"ImageDecoder",    "NonMaxSuppression", "NonZero",
                                         "RegexFullMatch",  "StringNormalizer",  "StringSplit",
                                         "TfIdfVectorizer", "Tokenizer",         "Unique"};
  if (view.op() == "Compress") return !view.input(1).constant;
  return (ops.contains(view.op()) || view.op().starts_with("TreeEnsemble")) &&
         !view.input(0).constant;
}

}  // namespace infermeter::onnx_format
