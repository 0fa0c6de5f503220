#include "prepare/generation/generation.hpp"

#include <algorithm>

#include "base/units.hpp"
#include "model/flow.hpp"
#include "model/language_config.hpp"
#include "prepare/generation/convention.hpp"
#include "prepare/generation/prompt.hpp"
#include "prepare/steps.hpp"

namespace infermeter {
namespace {

void require_only_a_prompt(const Point& point) {
  if (point.data())
    throw BadInput(
        "--data cannot be used with --generate: give a prompt with --input input_ids=FILE.npy");
  if (!point.shapes.empty())
    throw BadInput("--shape cannot be used with --generate: use --prompt and --batch");
  for (const auto& [input, value] : point.inputs) {
    if (input != prompt_input)
      throw BadInput("--input {}: a generation makes that itself, and takes only input_ids", input);
  }
  if (!point.runtime.empty() && sizing_of(point) == "fixed")
    throw BadInput("its sizes change with each token, and {} on {} is told them when it loads",
                   point.runtime, point.device);
}

void require_context(const GenerationPlan& plan, std::optional<std::int64_t> context) {
  if (!(context > 0) || plan.positions() <= *context) return;
  throw BadInput(
      "a prompt of {} tokens and {} generated need {} positions, and the model's context has {}: "
      "lower --prompt or --generate",
      plan.prompt_tokens, plan.generated_tokens, plan.positions(), *context);
}

// Only the sizes of a past's heads are the user's to give.
void require_dims_unused(const Model& model, const GenerationPlan& plan, const Point& point) {
  for (std::size_t i = 0; i < plan.inputs.size(); ++i) {
    const auto sizes = model.inputs()[i].dimensions.value_or(std::vector<Dimension>{});
    for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
      const bool is_of_heads = plan.inputs[i].role == DecoderInput::Role::past && axis % 2 == 1;
      if (!is_of_heads && point.dims.contains(sizes[axis].name))
        throw BadInput("--dim {} cannot be used with --generate: use --prompt and --batch",
                       sizes[axis].name);
    }
  }
}

std::vector<Port> ports_at(const Model& model, const GenerationPlan& plan, std::int64_t past,
                           std::int64_t tokens) {
  std::vector<Port> ports = model.inputs();
  for (std::size_t i = 0; i < ports.size(); ++i) {
    const Shape shape = plan.spec_of(plan.inputs[i], past, tokens).shape;
    const auto fits = [](const Dimension& declared, std::int64_t size) {
      return declared.size.value_or(size) == size;
    };
    if (ports[i].dimensions && !std::ranges::equal(*ports[i].dimensions, shape, fits)) {
      throw BadInput(
          "it cannot generate, as '{}' must be {} and the file has {}: export it with open sizes",
          ports[i].name, format_shape(shape), ports[i].describe_shape());
    }
    ports[i].set_shape(shape);
  }
  return ports;
}

Graph graph_at(const Model& model, const GenerationPlan& plan, std::int64_t past,
               std::int64_t tokens) {
  const std::vector<Port> ports = ports_at(model, plan, past, tokens);
  std::map<std::string, Tensor> switches;
  for (std::size_t i = 0; i < ports.size(); ++i) {
    if (plan.inputs[i].role == DecoderInput::Role::uses_cache)
      switches[ports[i].name] = filled_with(ports[i], past > 0 ? 1 : 0);
  }
  return model.analyse(ports, switches);
}

// A step's MACs rise evenly with its depth, so the first and the last give their sum.
void add_macs_of_steps(ResolvedModel& resolved, const Model& model) {
  const GenerationPlan& plan = resolved.generation.value();
  const std::int64_t steps = plan.generated_tokens - 1;
  if (steps == 0) return;
  const Graph first = graph_at(model, plan, plan.prompt_tokens, 1);
  const Graph last = graph_at(model, plan, plan.positions() - 1, 1);
  const Flow flow(resolved.graph, resolved.inputs);
  for (std::size_t i = 0; i < flow.size(); ++i) {
    Count both = first.operators.at(i).macs;
    both += last.operators.at(i).macs;
    if (both.value) both.value = saturating_product(*both.value, steps) / 2;
    if (!plan.feeds_cache() && flow.is_product(i) && flow.data_sources(i) > 1)
      both = Count::unknown("the file does not show how its state grows");
    resolved.graph.operators[i].macs += both;
  }
}

// A step holds a past beside its present, unless it appends in place.
void require_room(const ResolvedModel& resolved, std::int64_t weight_bytes,
                  std::int64_t memory_bytes) {
  const GenerationPlan& plan = resolved.generation.value();
  const bool is_copied =
      plan.feeds_cache() && !plan.updates_cache_in_place && plan.generated_tokens > 1;
  const std::int64_t cache = byte_size(plan.cache_dtype, {plan.cache_elements, is_copied ? 2 : 1});
  std::int64_t largest = byte_size(DType::int64, {plan.batch, plan.positions()});
  for (const Operator& node : resolved.graph.operators) {
    for (const Port& output : node.outputs)
      largest = std::max(largest, output.extent().value_or(Extent{}).bytes);
  }
  const std::int64_t needed = saturating_sum(weight_bytes, saturating_sum(cache, largest));
  if (needed <= memory_bytes) return;
  throw BadInput(
      "the generation is too large for memory: with a cache of {} it needs {}, and the machine has "
      "{}. Lower --prompt, --generate or --batch",
      format_bytes(cache), format_bytes(needed), format_bytes(memory_bytes));
}

}  // namespace

LanguageFacts language_facts_of(const ModelSource& source) {
  if (const auto own = source.model->language_facts()) return *own;
  return source.blueprint ? LanguageFacts{} : read_language_config(source.loadable.file.path);
}

ResolvedModel resolve_generation(const ModelSource& source, const Point& point,
                                 std::int64_t memory_bytes) {
  const Model& model = *source.model;
  const LanguageFacts facts = language_facts_of(source);
  GenerationPlan plan{
      .batch = point.batch.value_or(shape_of_given_prompts(point).value_or(Shape{1})[0]),
      .prompt_tokens = parse_integer(point.choice("prompt").value()).value(),
      .generated_tokens = parse_integer(point.choice("generate").value()).value(),
      .inputs = decoder_inputs(model, facts, point)};
  require_only_a_prompt(point);
  require_dims_unused(model, plan, point);
  require_context(plan, facts.context);
  ResolvedModel resolved{.declared = model.inputs(),
                         .inputs = ports_at(model, plan, 0, plan.prompt_tokens),
                         .batch = plan.batch,
                         .graph = graph_at(model, plan, 0, plan.prompt_tokens)};
  require_context(plan, positions_in_table(plan, resolved.graph));
  if (model.language_facts()) {
    const std::int64_t kept = std::min(plan.positions(), facts.window.value_or(INT64_MAX));
    plan.cache_elements = element_count({facts.cache_per_position, kept, plan.batch});
    plan.cache_dtype = DType::float16;
  }
  find_outputs(plan, resolved.graph, facts);
  resolved.generation = std::move(plan);
  require_room(resolved, point.device == "cpu" ? source.identity.size_bytes : 0, memory_bytes);
  add_macs_of_steps(resolved, model);
  return resolved;
}

}  // namespace infermeter
