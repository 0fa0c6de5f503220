#pragma once

namespace onnx {
class GraphProto;
}

namespace infermeter::onnx_format {

// Puts producers before their consumers, in subgraphs too, and otherwise keeps the file's order.
// ONNX requires this, but edited models break it and runtimes forgive them. Throws BadInput for
// a cycle, or for a tensor that nothing produces.
void sort_nodes(onnx::GraphProto& graph);

}  // namespace infermeter::onnx_format
