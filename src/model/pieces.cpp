#include "model/pieces.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "model/formats.hpp"

namespace infermeter {
namespace {

class Cutter {
 public:
  explicit Cutter(const Flow& flow) : flow_(flow), joined_(flow.size()) {}

  std::vector<Piece> pieces() {
    std::vector<Piece> all;
    for (std::size_t node = 0; node < flow_.size(); ++node) {
      if (joined_[node] || !stands_alone(node)) continue;
      std::set<std::size_t> nodes;
      add_with_carried(node, nodes);
      for (const std::size_t follower : followers_of(node)) {
        joined_[follower] = true;
        add_with_carried(follower, nodes);
      }
      if (std::ranges::any_of(nodes, [&](std::size_t each) { return opens_state(each); }))
        add_set_up(nodes);
      all.push_back(piece_of(nodes));
    }
    return all;
  }

 private:
  // The producer of a carried source is copied into each piece that reads it.
  bool is_carried(const Flow::Source& source) const {
    return source.producer && (!source.is_data || !source.is_tensor ||
                               flow_[*source.producer].op == "DequantizeLinear");
  }

  bool stands_alone(std::size_t node) const {
    if (flow_.feeds_output(node)) return true;
    if (flow_.consumers(node).empty()) return !flow_.is_constant(node);
    return std::ranges::any_of(flow_.consumers(node), [&](std::size_t consumer) {
      return std::ranges::any_of(flow_.sources(consumer), [&](const Flow::Source& source) {
        return source.producer == node && !is_carried(source);
      });
    });
  }

  void add_with_carried(std::size_t node, std::set<std::size_t>& nodes) const {
    for (std::vector<std::size_t> waiting{node}; !waiting.empty();) {
      const std::size_t next = waiting.back();
      waiting.pop_back();
      if (!nodes.insert(next).second) continue;
      for (const Flow::Source& source : flow_.sources(next)) {
        if (is_carried(source)) waiting.push_back(*source.producer);
      }
    }
  }

  std::vector<std::size_t> followers_of(std::size_t node) const {
    // An operator without outputs, such as an assignment, would be no model alone, so it follows.
    std::vector<std::size_t> followers;
    std::ranges::copy_if(flow_.consumers(node), std::back_inserter(followers),
                         [&](std::size_t next) {
                           return flow_[next].outputs.empty() && flow_.data_sources(next) == 1;
                         });
    const auto is_dequantised = [&](std::size_t producer) {
      return flow_[producer].op == "DequantizeLinear";
    };
    if (std::ranges::none_of(flow_.data_producers(node), is_dequantised)) return followers;
    std::vector<std::size_t> tail;
    for (auto next = flow_.sole_consumer(node); next && flow_.data_sources(*next) == 1;
         next = flow_.sole_consumer(*next)) {
      tail.push_back(*next);
      if (flow_[*next].op == "QuantizeLinear") return tail;
      if (!has({"Relu", "Clip"}, flow_[*next].op)) break;
    }
    return followers;
  }

  bool opens_state(std::size_t node) const {
    return has({"VAR_HANDLE", "HASHTABLE"}, flow_[node].op);
  }

  void add_set_up(std::set<std::size_t>& nodes) const {
    for (std::size_t node = 0; node < flow_.size(); ++node) {
      if (flow_[node].op == "CALL_ONCE") nodes.insert(node);
    }
  }

  Piece piece_of(const std::set<std::size_t>& nodes) const {
    Piece piece{{nodes.begin(), nodes.end()}};
    const auto is_inside = [&](std::size_t node) { return nodes.contains(node); };
    for (const std::size_t node : nodes) {
      for (const Flow::Source& source : flow_.sources(node)) {
        if (source.is_data && !(source.producer && is_inside(*source.producer)) &&
            std::ranges::count(piece.inputs, source.tensor, &Flow::Source::tensor) == 0)
          piece.inputs.push_back(source);
      }
      const std::vector<std::size_t>& consumers = flow_.consumers(node);
      const auto has_result = [&](std::size_t next) { return !flow_[next].outputs.empty(); };
      const auto uses_it_here = [&](std::size_t next) {
        return is_inside(next) && has_result(next);
      };
      if (std::ranges::any_of(consumers, uses_it_here) || opens_state(node)) continue;
      for (const Port& output : flow_[node].outputs) {
        if (output.kind == "tensor" || flow_.is_output(output.name))
          piece.outputs.push_back(output.name);
      }
    }
    return piece;
  }

  const Flow& flow_;
  std::vector<bool> joined_;
};

}  // namespace

std::vector<Piece> plan_pieces(const Flow& flow) { return Cutter(flow).pieces(); }

void require_sliceable(const std::string& format, std::int64_t size_bytes) {
  if (slicer_for(format) == nullptr)
    throw BadInput("--isolated cuts ONNX and TFLite models, and this one's format is {}", format);
  constexpr std::int64_t most_bytes = 2'000'000'000;
  if (size_bytes > most_bytes) {
    throw BadInput("with {} it is above the limit of 2 GB for --isolated",
                   format_bytes(size_bytes));
  }
}

}  // namespace infermeter
