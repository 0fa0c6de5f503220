#pragma once

#include <map>

#include "base/system/files.hpp"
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

}  // namespace infermeter::tflite_format
