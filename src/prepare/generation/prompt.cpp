#include "prepare/generation/prompt.hpp"

#include "base/error.hpp"
#include "base/random.hpp"
#include "prepare/inputs/given_inputs.hpp"

namespace infermeter {
namespace {

std::optional<Tensor> given_prompts(const Point& point) {
  const auto file = point.inputs.find(prompt_input);
  if (file == point.inputs.end() || parse_literal(file->second)) return std::nullopt;
  Tensor tokens = read_input({prompt_input, DType::int64}, file->second).tensor;
  Shape& shape = tokens.spec.shape;
  if (shape.size() == 1) shape.insert(shape.begin(), 1);
  if (shape.size() != 2 || element_count(shape) == 0)
    throw BadInput("--input input_ids: {} has the shape {}, and a prompt is a row of tokens",
                   file->second, format_shape(shape));
  return tokens;
}

}  // namespace

std::optional<Shape> shape_of_given_prompts(const Point& point) {
  const std::optional<Tensor> given = given_prompts(point);
  return given ? std::optional(given->spec.shape) : std::nullopt;
}

InputPlan plan_prompt(const Point& point, const GenerationPlan& plan) {
  const TensorSpec spec{prompt_input, DType::int64, {plan.batch, plan.prompt_tokens}};
  if (!point.inputs.contains(prompt_input)) {
    return {.tensor = {spec},
            .fill = Fill::integers,
            .high = plan.vocabulary - 1,
            .seed = Random(point.seed)(),
            .source = fmt::format("random tokens below {}", plan.vocabulary)};
  }
  const std::string& text = point.inputs.at(prompt_input);
  const std::optional<Tensor> given = given_prompts(point);
  const Shape held = given ? given->spec.shape : spec.shape;
  if (held[1] < plan.prompt_tokens)
    throw BadInput("--prompt is {}, and {} has only {} tokens", plan.prompt_tokens, text, held[1]);
  if (held[0] != 1 && held[0] != plan.batch)
    throw BadInput("--batch is {}, and {} has {} prompts", plan.batch, text, held[0]);
  std::string bytes(byte_size(spec.dtype, spec.shape), 0);
  for (std::int64_t i = 0; i < element_count(spec.shape); ++i) {
    const std::int64_t at = i / plan.prompt_tokens % held[0] * held[1] + i % plan.prompt_tokens;
    const Number token =
        given ? element_at(DType::int64, given->bytes.view(), at) : parse_literal(text).value();
    if (!can_hold(DType::int64, token) || token < 0 || token >= plan.vocabulary)
      throw BadInput("--input input_ids: {} is no token of this model, which has 0 to {}",
                     static_cast<double>(token), plan.vocabulary - 1);
    set_element(DType::int64, bytes, i, token);
  }
  return {.tensor = {spec, Blob(std::move(bytes))}, .source = "given: " + text};
}

}  // namespace infermeter
