#pragma once

#include "model/onnx/analysis/node_view.hpp"

// ONNX Runtime's own operators whose shapes are those of no standard one.
namespace infermeter::onnx_format {

bool is_contrib(const onnx::NodeProto& node);

// As infer_outputs, and false for any other operator.
bool infer_contrib_outputs(NodeView& view);

struct AttentionSizes {
  std::int64_t batch = 0;
  std::int64_t queries = 0;
  std::int64_t keys = 0;         // With those of the cache.
  std::int64_t query_width = 0;  // Both widths are of all heads together.
  std::int64_t value_width = 0;
};

// Of Attention, QAttention, MultiHeadAttention and GroupQueryAttention. Throws a std::exception
// where a size is not known.
AttentionSizes attention_sizes(const NodeView& view);

// How many weights each stored element of this operand holds, as a byte holds two of four bits.
std::int64_t weights_per_element(const NodeView& view, int slot);

}  // namespace infermeter::onnx_format
