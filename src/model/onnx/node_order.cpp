#include "model/onnx/node_order.hpp"

#include <queue>
#include <unordered_map>
#include <unordered_set>

#include "base/error.hpp"

namespace infermeter::onnx_format {
namespace {

std::unordered_set<std::string> names_given_to(const onnx::GraphProto& graph) {
  std::unordered_set<std::string> names{""};  // An omitted input has the empty name.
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

std::set<std::string> names_read_by(const onnx::NodeProto& node) {
  std::set<std::string> names = captures_of(node);
  names.insert(node.input().begin(), node.input().end());
  return names;
}

std::set<std::string> undefined_in(const onnx::GraphProto& graph) {
  std::set<std::string> names;
  for (const onnx::NodeProto& node : graph.node()) names.merge(names_read_by(node));
  for (const auto& output : graph.output()) names.insert(output.name());
  for (const std::string& name : names_given_to(graph)) names.erase(name);
  for (const onnx::NodeProto& node : graph.node()) {
    for (const std::string& output : node.output()) names.erase(output);
  }
  return names;
}

void sort_with_subgraphs(onnx::GraphProto& graph) {
  const std::unordered_set<std::string> given = names_given_to(graph);
  std::unordered_map<std::string, int> producers;
  for (int i = 0; i < graph.node_size(); ++i) {
    for (const std::string& output : graph.node(i).output()) producers[output] = i;
  }
  std::vector<std::vector<int>> consumers(graph.node_size());
  std::vector<int> awaited(graph.node_size());
  for (int i = 0; i < graph.node_size(); ++i) {
    for (onnx::AttributeProto& attribute : *graph.mutable_node(i)->mutable_attribute()) {
      if (attribute.has_g()) sort_with_subgraphs(*attribute.mutable_g());
    }
    for (const std::string& name : names_read_by(graph.node(i))) {
      const auto producer = producers.find(name);
      if (given.contains(name) || producer == producers.end()) continue;
      consumers[producer->second].push_back(i);
      ++awaited[i];
    }
  }
  reorder(graph, consumers, std::move(awaited));
}

}  // namespace

std::set<std::string> captures_of(const onnx::NodeProto& node) {
  std::set<std::string> names;
  for (const onnx::AttributeProto& attribute : node.attribute()) {
    if (attribute.has_g()) names.merge(undefined_in(attribute.g()));
  }
  return names;
}

void sort_nodes(onnx::GraphProto& graph) {
  sort_with_subgraphs(graph);
  if (const std::set<std::string> undefined = undefined_in(graph); !undefined.empty()) {
    throw BadInput("it is damaged: nothing produces the tensor '{}'", *undefined.begin());
  }
}

}  // namespace infermeter::onnx_format
