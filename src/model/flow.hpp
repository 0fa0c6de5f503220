#pragma once

#include "model/graph.hpp"

namespace infermeter {

// A flow shows how values pass between a graph's operators, which it knows by their positions.
class Flow {
 public:
  struct Source {
    std::string tensor;
    std::optional<std::size_t> producer;  // A model's input or a stored tensor has none.
    bool is_data = false;                 // It depends on the model's inputs or state.
    bool is_tensor = true;
    std::optional<Extent> extent;
  };

  Flow(Graph graph, const std::vector<Port>& inputs);

  std::size_t size() const { return graph_.operators.size(); }
  const Operator& operator[](std::size_t node) const { return graph_.operators[node]; }
  const Graph& graph() const { return graph_; }

  const std::vector<Source>& sources(std::size_t node) const { return links_[node].sources; }
  // Lists each consumer once, in order.
  const std::vector<std::size_t>& consumers(std::size_t node) const {
    return links_[node].consumers;
  }
  // Returns the operator that gets all of the node's results, if only one does.
  std::optional<std::size_t> sole_consumer(std::size_t node) const;
  std::vector<std::size_t> data_producers(std::size_t node) const;
  std::size_t data_sources(std::size_t node) const;
  bool is_constant(std::size_t node) const { return links_[node].is_constant; }
  bool is_output(const std::string& tensor) const { return outputs_.contains(tensor); }
  bool feeds_output(std::size_t node) const;
  // No output depends on a dead node, so a runtime may leave it out.
  bool is_dead(std::size_t node) const { return links_[node].is_dead; }
  // A product is a convolution, a matrix product, or whatever else has MACs.
  bool is_product(std::size_t node) const { return links_[node].is_product; }

 private:
  void connect(Source source, std::size_t node);
  void mark_dead_nodes();

  struct Links {
    std::vector<Source> sources;
    std::vector<std::size_t> consumers;
    bool is_constant = true;
    bool is_product = false;
    bool is_dead = false;
  };

  Graph graph_;
  std::vector<Links> links_;
  std::set<std::string> outputs_;
};

// Tells for each node whether it follows from the inputs' sizes alone. A runtime that knows those
// computes such a node when it loads.
std::vector<bool> computed_from_sizes(const Flow& flow);

// Returns the type's letters in lower case. Operator types of all formats and runtimes are compared
// in this form, so that "Fully Connected" and "FULLY_CONNECTED" are one.
std::string plain_op(std::string_view op);
bool names_a_product(std::string_view op);

}  // namespace infermeter
