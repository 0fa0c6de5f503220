#include "model/onnx/functions.hpp"

#include <algorithm>
#include <map>
#include <tuple>

#include <onnx/inliner/inliner.h>

#include "base/error.hpp"
#include "base/tensors/tensor.hpp"

namespace infermeter::onnx_format {
namespace {

constexpr std::int64_t most_inlined_nodes = 200'000;
constexpr int deepest_nesting = 100;

// Counts the nodes that inlining would make, without making them.
class InlinedSize {
 public:
  explicit InlinedSize(const onnx::ModelProto& model) {
    for (const onnx::FunctionProto& function : model.functions())
      functions_[{domain_of(function), function.name(), function.overload()}] = {&function};
  }

  struct Size {
    std::int64_t nodes = 0;
    int depth = 0;
  };

  // `depth` counts the calls around these nodes. The main graph's own nodes are not added ones.
  Size of(const google::protobuf::RepeatedPtrField<onnx::NodeProto>& nodes, int depth) {
    Size total;
    for (const onnx::NodeProto& node : nodes) {
      Size own{depth > 0 ? 1 : 0};
      const auto found = functions_.find({domain_of(node), node.op_type(), node.overload()});
      const bool is_call = found != functions_.end();
      const Size graphs = of_graphs(node.attribute(), is_call ? depth + 1 : depth);
      if (is_call) own = of_call(found->second, depth + 1);
      // Each of a function's nodes may get a copy of a graph that it is passed.
      const std::int64_t passed = saturating_product(is_call ? own.nodes : 1, graphs.nodes);
      total.nodes = saturating_sum(total.nodes, saturating_sum(own.nodes, passed));
      total.depth = std::max({total.depth, own.depth, graphs.depth});
    }
    return total;
  }

 private:
  struct Function {
    const onnx::FunctionProto* proto = nullptr;
    std::optional<Size> size;
  };

  template <typename Proto>
  static std::string domain_of(const Proto& proto) {
    return proto.domain() == "ai.onnx" ? "" : proto.domain();
  }

  Size of_graphs(const google::protobuf::RepeatedPtrField<onnx::AttributeProto>& attributes,
                 int depth) {
    Size total;
    for (const onnx::AttributeProto& attribute : attributes) {
      const Size size = of(attribute.g().node(), depth);
      total = {saturating_sum(total.nodes, size.nodes), std::max(total.depth, size.depth)};
    }
    return total;
  }

  Size of_call(Function& function, int depth) {
    if (depth + function.size.value_or(Size{}).depth > deepest_nesting) {
      throw BadInput("its function '{}' calls itself, or is nested past the limit of {} calls",
                     function.proto->name(), deepest_nesting);
    }
    if (!function.size) {
      const Size body = of(function.proto->node(), depth);
      const Size defaults = of_graphs(function.proto->attribute_proto(), depth);
      function.size = {saturating_product(std::max<std::int64_t>(body.nodes, 1),
                                          saturating_sum(defaults.nodes, 1)),
                       std::max(body.depth, defaults.depth)};
    }
    return {function.size->nodes, function.size->depth + 1};
  }

  std::map<std::tuple<std::string, std::string, std::string>, Function> functions_;
};

}  // namespace

void inline_functions(onnx::ModelProto& model) {
  if (model.functions_size() == 0) return;
  if (InlinedSize(model).of(model.graph().node(), 0).nodes > most_inlined_nodes) {
    throw BadInput("its functions expand to more than the limit of {} nodes", most_inlined_nodes);
  }
  onnx::inliner::InlineLocalFunctions(model);
}

}  // namespace infermeter::onnx_format
