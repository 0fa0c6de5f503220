#pragma once

#include <cstdint>
#include <vector>

// These functions make changed copies of a TFLite file that has passed the verifier.
namespace infermeter::litert {

using Bytes = std::vector<std::uint8_t>;

// The operators of each of the graph's `outputs` get a tensor of their own, and a CAST to its own
// type copies that.
Bytes with_copies(Bytes bytes, std::size_t graph_index, const std::vector<int>& outputs);

// The graph becomes the last signature. A file that had none gets one for its first graph too.
Bytes with_signature(const Bytes& bytes, std::size_t graph_index);

}  // namespace infermeter::litert
