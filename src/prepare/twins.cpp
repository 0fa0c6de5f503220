#include "prepare/twins.hpp"

#include <algorithm>
#include <map>

#include "base/lists.hpp"
#include "model/tensor_files/tensor_file.hpp"

namespace infermeter {
namespace {

// A converter may reorder outputs. They are paired by name, and the rest in order by their shapes.
std::optional<std::vector<std::size_t>> pair_outputs(const Subject& subject, const Subject& first) {
  const auto same_shape = [](const OutputPlan& a, const OutputPlan& b) {
    return !a.shape || !b.shape || *a.shape == *b.shape;
  };
  const auto same_name = [&](const OutputPlan& a, const OutputPlan& b) {
    return a.name == b.name && same_shape(a, b);
  };
  if (subject.outputs.size() != first.outputs.size()) return std::nullopt;
  const std::size_t unpaired = first.outputs.size();
  std::vector<std::size_t> positions(unpaired, unpaired);
  const auto pair_those = [&](auto fits) {
    for (std::size_t own = 0; own < positions.size(); ++own) {
      for (std::size_t i = 0; i < positions.size() && positions[own] == unpaired; ++i) {
        if (std::ranges::count(positions, i) == 0 && fits(subject.outputs[own], first.outputs[i]))
          positions[own] = i;
      }
    }
  };
  pair_those(same_name);
  pair_those(same_shape);
  return std::ranges::count(positions, unpaired) == 0 ? std::optional(positions) : std::nullopt;
}

// Inputs are paired by name if the names are the same, and else in order.
InputPlan& input_for(Subject& subject, const Subject& first, std::size_t position) {
  const auto name_of = [](const InputPlan& input) { return input.tensor.spec.name; };
  const bool same_names =
      std::ranges::is_permutation(subject.inputs, first.inputs, {}, name_of, name_of);
  return same_names ? *std::ranges::find(subject.inputs, name_of(first.inputs[position]), name_of)
                    : subject.inputs[position];
}

void share_given(const std::vector<InputPlan*>& inputs, const InputPlan& source) {
  const Tensor real = is_numeric(source.tensor.spec.dtype)
                          ? real_values(source.tensor, source.quantisation)
                          : source.tensor;
  for (InputPlan* input : inputs) {
    // The same real values were given to this one too, unless the source's are raw steps.
    if (input->fill == Fill::given && (input->steps_of || !source.steps_of)) continue;
    const TensorSpec& spec = input->tensor.spec;
    const Tensor values = input->quantisation ? quantised(real, spec.dtype, *input->quantisation)
                                              : convert_elements(real, spec.dtype);
    *input = {.tensor = {spec, values.bytes, values.strings},
              .source = source.source,
              .quantisation = input->quantisation};
  }
}

// Values on a quantised input's grid are exact in a float one too.
void share_generated(const std::vector<InputPlan*>& inputs, const InputPlan& source) {
  for (InputPlan* input : inputs) {
    InputPlan shared = source;
    shared.tensor = input->tensor;
    shared.quantisation = input->quantisation;
    shared.steps_of = source.quantisation;
    if (const auto& grid = source.quantisation) {
      shared.source =
          fmt::format("real values in [{:.4g}, {:.4g}]: the range of its quantised form",
                      static_cast<double>(grid->real(source.low)),
                      static_cast<double>(grid->real(source.high)));
    }
    *input = shared;
  }
}

void share_values(const std::vector<InputPlan*>& inputs) {
  const auto merit = [](const InputPlan* input) {
    if (input->fill != Fill::given) return input->quantisation ? 1 : 0;
    return input->steps_of ? 4 : input->quantisation ? 2 : 3;
  };
  const InputPlan source = **std::ranges::max_element(inputs, {}, merit);
  source.fill == Fill::given ? share_given(inputs, source) : share_generated(inputs, source);
}

bool is_real(const InputPlan& input) {
  return input.quantisation || element_kind(input.tensor.spec.dtype) == ElementKind::floating;
}

}  // namespace

std::optional<std::string> why_no_twin(const Subject& subject, const Subject& first) {
  if (subject.inputs.size() != first.inputs.size()) return "they have different numbers of inputs";
  Subject own{.inputs = subject.inputs};
  for (std::size_t i = 0; i < first.inputs.size(); ++i) {
    const InputPlan& input = input_for(own, first, i);
    const TensorSpec& a = first.inputs[i].tensor.spec;
    const TensorSpec& b = input.tensor.spec;
    const bool types_match = is_real(input) == is_real(first.inputs[i]) &&
                             (is_real(input) || a.dtype == b.dtype ||
                              (is_integer(a.dtype) && is_integer(b.dtype) &&
                               bits_per_element(a.dtype) >= 32 && bits_per_element(b.dtype) >= 32));
    if (a.shape != b.shape || !types_match) {
      return fmt::format("their inputs differ: {} {} and {} {}", dtype_name(a.dtype),
                         format_shape(a.shape), dtype_name(b.dtype), format_shape(b.shape));
    }
  }
  const bool known = !subject.outputs.empty() && !first.outputs.empty();
  if (known && !pair_outputs(subject, first)) return "their outputs differ in number or shape";
  return std::nullopt;
}

void pair_twins(std::vector<Subject>& subjects, bool always) {
  // Subjects that are linked by their baselines get the same values. The key is the first of them.
  std::map<std::size_t, std::vector<Subject*>> families;
  std::vector<std::size_t> family_of(subjects.size());
  for (std::size_t i = 0; i < subjects.size(); ++i) {
    Subject& subject = subjects[i];
    const Subject& baseline = subjects.at(subject.baseline);
    const bool matches = subject.baseline < i && !why_no_twin(subject, baseline);
    const bool same_file = subject.model.digest == baseline.model.digest;
    // An option may narrow a language model's cache.
    const bool has_other_cache =
        subject.generation && subject.point.options != baseline.point.options;
    const bool is_other_form = same_file
                                   ? subject.precision() != baseline.precision() || has_other_cache
                                   : subject.model.path || baseline.model.path;
    subject.is_twin = matches && (always || is_other_form);
    family_of[i] = subject.is_twin || (matches && same_file) ? family_of[subject.baseline] : i;
    families[family_of[i]].push_back(&subject);
    const auto positions = subject.is_twin ? pair_outputs(subject, baseline) : std::nullopt;
    for (std::size_t own = 0; positions && own < positions->size(); ++own)
      subject.outputs[own].twin_position = (*positions)[own];
  }
  for (const auto& [first, family] : families) {
    if (std::ranges::none_of(family, &Subject::is_twin)) continue;
    for (std::size_t i = 0; i < subjects[first].inputs.size(); ++i) {
      const Subject& head = subjects[first];
      share_values(transformed(family, [&](Subject* one) { return &input_for(*one, head, i); }));
    }
  }
}

}  // namespace infermeter
