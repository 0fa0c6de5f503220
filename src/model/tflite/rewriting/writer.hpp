#pragma once

#include <map>

#include "base/system/files.hpp"
#include "model/formats.hpp"
#include "model/tflite/network.hpp"

namespace infermeter::tflite_format {

// A part selects what is written of a graph.
struct Part {
  std::size_t graph = 0;
  std::vector<std::size_t> nodes;
  std::vector<int> inputs;
  std::vector<int> outputs;
  std::map<int, Shape> shapes;
};

Part whole_graph(const Network& network, std::size_t graph);

// Writes a file without signatures, whose first graph is the part. Throws BadInput.
MemoryFile write_part(std::string_view file, const Network& network, const Part& part);

// Writes a model of 1x1 convolutions on a square image. The first of `channels` is the input's.
// The type is float32 or int8.
MemoryFile convolution_chain(int size, const std::vector<int>& channels,
                             DType type = DType::float32);
// Writes a model that applies a ReLU to so many floats.
MemoryFile one_relu(int elements);

// Returns a copy whose first graph is the signature's, for a runtime or a compiler that cannot
// choose one. Returns nothing if the file serves as it is.
std::optional<MemoryFile> signature_alone(const std::filesystem::path& file,
                                          const std::string& signature);

}  // namespace infermeter::tflite_format
