#include "model/onnx/node_order.hpp"

#include <queue>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "base/error.hpp"
#include "model/onnx/protos.hpp"

namespace infermeter::onnx_format {
namespace {

std::set<std::string> sort_and_find_captures(onnx::GraphProto& graph);

// The node's inputs, and what its subgraphs take from outside themselves.
std::set<std::string> names_read_by(onnx::NodeProto& node) {
  std::set<std::string> names(node.input().begin(), node.input().end());
  for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
    if (attribute.has_g()) names.merge(sort_and_find_captures(*attribute.mutable_g()));
  }
  return names;
}

std::unordered_set<std::string> names_given_to(const onnx::GraphProto& graph) {
  std::unordered_set<std::string> names{""};  // The name of an omitted input.
  for (const auto& input : graph.input()) names.insert(input.name());
  for (const auto& tensor : graph.initializer()) names.insert(tensor.name());
  for (const auto& sparse : graph.sparse_initializer()) names.insert(sparse.values().name());
  return names;
}

void reorder(onnx::GraphProto& graph, const std::vector<std::vector<int>>& consumers,
             std::vector<int> awaited) {
  std::priority_queue<int, std::vector<int>, std::greater<>> ready;
  for (int i = 0; i < graph.node_size(); ++i) {
    if (awaited[i] == 0) ready.push(i);
  }
  google::protobuf::RepeatedPtrField<onnx::NodeProto> sorted;
  while (!ready.empty()) {
    const int next = ready.top();
    ready.pop();
    sorted.Add(std::move(*graph.mutable_node(next)));
    for (const int consumer : consumers[next]) {
      if (--awaited[consumer] == 0) ready.push(consumer);
    }
  }
  if (sorted.size() < graph.node_size()) throw BadInput("it is damaged: its graph has a cycle");
  graph.mutable_node()->Swap(&sorted);
}

// Returns the names that the graph reads and does not define.
std::set<std::string> sort_and_find_captures(onnx::GraphProto& graph) {
  const std::unordered_set<std::string> given = names_given_to(graph);
  std::unordered_map<std::string, int> producers;
  for (int i = 0; i < graph.node_size(); ++i) {
    for (const std::string& output : graph.node(i).output()) producers[output] = i;
  }
  std::set<std::string> captures;
  std::vector<std::vector<int>> consumers(graph.node_size());
  std::vector<int> awaited(graph.node_size());
  for (int i = 0; i < graph.node_size(); ++i) {
    for (const std::string& name : names_read_by(*graph.mutable_node(i))) {
      if (given.contains(name)) continue;
      if (const auto producer = producers.find(name); producer != producers.end()) {
        consumers[producer->second].push_back(i);
        ++awaited[i];
      } else {
        captures.insert(name);
      }
    }
  }
  for (const auto& output : graph.output()) {
    const std::string& name = output.name();
    if (!given.contains(name) && !producers.contains(name)) captures.insert(name);
  }
  reorder(graph, consumers, std::move(awaited));
  return captures;
}

}  // namespace

void sort_nodes(onnx::GraphProto& graph) {
  const std::set<std::string> undefined = sort_and_find_captures(graph);
  if (!undefined.empty()) {
    throw BadInput("it is damaged: nothing produces the tensor '{}'", *undefined.begin());
  }
}

}  // namespace infermeter::onnx_format
