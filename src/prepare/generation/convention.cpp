#include "prepare/generation/convention.hpp"

#include <algorithm>
#include <regex>

#include "base/error.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"

namespace infermeter {
namespace {

using InputRole = DecoderInput::Role;

const std::map<std::string, InputRole> roles_by_name{{prompt_input, InputRole::tokens},
                                                     {"attention_mask", InputRole::mask},
                                                     {"position_ids", InputRole::positions},
                                                     {"beam_idx", InputRole::beams},
                                                     {"use_cache_branch", InputRole::uses_cache}};

[[noreturn]] void throw_no_decoder(const std::string& cause) {
  throw BadInput(
      "it cannot generate, as {}. A decoder takes input_ids, and may take attention_mask, "
      "position_ids, beam_idx and use_cache_branch. It gives logits. Its cache is OpenVINO's "
      "state, "
      "or past_key_values.N.key and .value, which it returns as present.N.key and .value",
      cause);
}

std::int64_t size_of_past(const Dimension& dimension, const Port& port, const Point& point,
                          std::optional<std::int64_t> configured) {
  if (dimension.size) return *dimension.size;
  if (point.dims.contains(dimension.name)) return point.dims.at(dimension.name);
  if (configured) return *configured;
  throw BadInput("a size of '{}' is open, in {}: keep genai_config.json beside the file{}",
                 port.name, port.describe_shape(),
                 dimension.name.empty() ? "" : fmt::format(", or give --dim {}=N", dimension.name));
}

DecoderInput role_of(const Port& port, const LanguageFacts& facts, const Point& point) {
  if (roles_by_name.contains(port.name)) {
    if (!is_integer(port.dtype) && port.dtype != DType::boolean)
      throw_no_decoder(fmt::format("its input '{}' is {}", port.name, dtype_name(port.dtype)));
    return {port.name, port.dtype, roles_by_name.at(port.name)};
  }
  static const std::regex past(R"(past_key_values(\.\d{1,4}\.(key|value)))");
  std::smatch parts;
  if (!std::regex_match(port.name, parts, past))
    throw_no_decoder(fmt::format("it takes '{}'", port.name));
  if (!port.dimensions || port.dimensions->size() != 4)
    throw_no_decoder(fmt::format("'{}' is not batch x heads x past x head size", port.name));
  return {port.name,
          port.dtype,
          InputRole::past,
          "present" + parts[1].str(),
          size_of_past((*port.dimensions)[1], port, point, std::nullopt),
          size_of_past((*port.dimensions)[3], port, point, facts.head_size)};
}

// GroupQueryAttention appends to a past that is longer than the mask says. Anything else that read
// such a buffer would take all of it for tokens.
bool is_updated_in_place(const DecoderInput& past, const Graph& graph) {
  bool is_updated = false;
  for (const Operator& node : graph.operators) {
    if (has(node.inputs, past.present) || has(node.captures, past.name)) return false;
    if (!has(node.inputs, past.name)) continue;
    is_updated = node.op.ends_with("GroupQueryAttention") &&
                 std::ranges::count(node.outputs, past.present, &Port::name) > 0;
    if (!is_updated) return false;
  }
  return is_updated;
}

// A state starts with no entries along the axis that grows.
void add_states(GenerationPlan& plan, const Graph& graph) {
  for (const Operator& node : graph.operators) {
    if (node.op != "ReadValue" || node.outputs.empty()) continue;
    Shape shape;
    for (const Dimension& dimension : node.outputs[0].dimensions.value_or(std::vector<Dimension>{}))
      shape.push_back(dimension.size > 0 ? *dimension.size
                      : shape.empty()    ? plan.batch
                                         : plan.positions());
    plan.cache_elements = saturating_sum(plan.cache_elements, element_count(shape));
    plan.cache_dtype = node.outputs[0].dtype;
  }
}

void add_pasts(GenerationPlan& plan, const Graph& graph) {
  plan.updates_cache_in_place = plan.feeds_cache();
  for (const DecoderInput& input : plan.inputs) {
    if (input.role != InputRole::past) continue;
    if (!has(plan.outputs, input.present))
      throw_no_decoder(fmt::format("it has no output '{}'", input.present));
    plan.updates_cache_in_place = plan.updates_cache_in_place && is_updated_in_place(input, graph);
    plan.cache_elements = saturating_sum(
        plan.cache_elements, element_count(plan.spec_of(input, plan.positions(), 0).shape));
    plan.cache_dtype = input.dtype;
  }
}

}  // namespace

bool has_prompt_input(const Model& model) {
  return std::ranges::count(model.inputs(), prompt_input, &Port::name) > 0;
}

std::vector<DecoderInput> decoder_inputs(const Model& model, const LanguageFacts& facts,
                                         const Point& point) {
  if (!has_prompt_input(model)) throw_no_decoder("it has no input 'input_ids'");
  return transformed(model.inputs(), [&](const Port& port) { return role_of(port, facts, point); });
}

void find_outputs(GenerationPlan& plan, const Graph& graph, const LanguageFacts& facts) {
  plan.outputs = transformed(graph.outputs, &Port::name);
  const auto logits = std::ranges::find(graph.outputs, logits_output, &Port::name);
  if (logits == graph.outputs.end()) throw_no_decoder("it has no output 'logits'");
  const std::vector<Dimension> sizes = logits->dimensions.value_or(std::vector<Dimension>{});
  const auto vocabulary =
      !sizes.empty() && sizes.back().size ? sizes.back().size : facts.vocabulary;
  if (!(vocabulary > 0))
    throw_no_decoder("the size of its logits is open, and no config.json gives it");
  plan.vocabulary = *vocabulary;
  add_states(plan, graph);
  add_pasts(plan, graph);
  if (plan.cache_dtype == DType::unknown) throw_no_decoder("it has no cache");
}

std::optional<std::int64_t> positions_in_table(const GenerationPlan& plan, const Graph& graph) {
  const auto input = std::ranges::find(plan.inputs, InputRole::positions, &DecoderInput::role);
  if (input == plan.inputs.end()) return std::nullopt;
  std::map<std::string, std::int64_t> offsets{{input->name, 0}};
  std::optional<std::int64_t> positions;
  for (const Use& use : graph.uses) {
    if (!offsets.contains(use.tensor)) continue;
    const std::int64_t offset = offsets[use.tensor];
    if (use.role == Use::Role::index)
      positions = std::min(positions.value_or(INT64_MAX), use.high + 1 - offset);
    if (use.role != Use::Role::passes || use.low != use.high) continue;
    for (const std::string& result : use.results) offsets[result] = offset + use.low;
  }
  return positions;
}

}  // namespace infermeter
