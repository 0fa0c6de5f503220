#pragma once

#include <vector>

#include "base/tensors/generation_plan.hpp"
#include "model/model.hpp"
#include "record/point.hpp"

// A decoder is known by the names that Hugging Face's exporters and onnxruntime-genai's give it.
namespace infermeter {

bool has_prompt_input(const Model& model);

// Returns each input's role. Throws BadInput, with the names that were looked for, if one has none.
std::vector<DecoderInput> decoder_inputs(const Model& model, const LanguageFacts& facts,
                                         const Point& point);

// Completes the plan from the graph at its prompt. Throws BadInput if that has no logits or cache.
void find_outputs(GenerationPlan& plan, const Graph& graph, const LanguageFacts& facts);

// Returns how many positions the graph has embeddings for, if it looks them up.
std::optional<std::int64_t> positions_in_table(const GenerationPlan& plan, const Graph& graph);

}  // namespace infermeter
