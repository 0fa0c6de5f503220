#pragma once

#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "model/graph.hpp"
#include "model/onnx/analysis/rules.hpp"

namespace infermeter::onnx_format {

// A scope has the values that a graph can name: its own, then those of the graphs around it.
struct Scope {
  const Scope* outer = nullptr;
  std::unordered_map<std::string, Value> values;

  const Value* find(const std::string& name) const;
};

// A walk learns these besides costs. The findings of a branch that is not taken are thrown away.
struct Findings {
  std::vector<Use> uses;
  std::vector<std::string> data_dependent_operators;
  std::set<std::string> precisions;
  std::optional<std::int64_t> layer_batch;
  std::optional<std::string> random_operator;
};

struct Walk {
  std::vector<Operator> operators;
  std::vector<Value> outputs;
  Count macs;
  Count parameters;
};

// Goes through graphs node by node, inferring and folding as a runtime would compute.
class Walker {
 public:
  explicit Walker(const onnx::ModelProto& model);

  // `scope` has the graph's inputs.
  Walk walk(const onnx::GraphProto& graph, Scope scope, Findings& findings) const;

 private:
  Operator visit(NodeView& view, const Scope& scope, Findings& findings) const;
  // Tensors with the same mark from scan_and_drop_weights become one stored tensor.
  Value shared(Value value, const onnx::TensorProto& proto) const;

  Opsets opsets_;
  mutable std::map<std::string, std::shared_ptr<StoredTensor>> shared_;
  bool has_initializers_;
};

// Sets the outputs of a node with subgraphs, and returns its costs.
Walk walk_control_flow(const Walker& walker, NodeView& view, const Scope& scope,
                       Findings& findings);

// Implements Model::analyse for a model whose nodes are sorted.
Graph analyse_model(const onnx::ModelProto& model, const std::vector<Port>& inputs,
                    const std::map<std::string, Tensor>& values);

}  // namespace infermeter::onnx_format
