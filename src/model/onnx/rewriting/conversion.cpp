#include <algorithm>
#include <set>

#include <onnx/defs/schema.h>
#include <onnx/inliner/inliner.h>
#include <onnx/shape_inference/implementation.h>
#include <onnx/version_converter/convert.h>

#include "base/error.hpp"
#include "base/tensors/elements.hpp"
#include "base/text.hpp"
#include "model/onnx/node_order.hpp"
#include "model/onnx/protos.hpp"
#include "model/onnx/rewriting/rewriting.hpp"
#include "model/onnx/rewriting/whole_model.hpp"

namespace infermeter::onnx_format {
namespace {

using Formals = std::vector<onnx::OpSchema::FormalParameter>;

// A value of the graph may exist in the old type, in the new one, or in both.
struct Forms {
  DType dtype = DType::unknown;
  bool in_old = true;
  bool in_new = false;
  bool is_data = true;  // Data is not computed from constants and shapes alone.
  const onnx::TensorProto* stored = nullptr;
};
using FormsByName = std::map<std::string, Forms>;

class Converter {
 public:
  // The nodes that compute the tensors in `kept` stay as they are.
  Converter(const onnx::ModelProto& model, DType to, std::set<std::string> kept)
      : to_(to), kept_(std::move(kept)) {
    for (const auto& opset : model.opset_import())
      opsets_[opset.domain()] = static_cast<int>(opset.version());
  }

  // A subgraph gets a copy of the scope, since what it adds is not seen outside.
  void convert(onnx::GraphProto& graph, FormsByName scope) {
    const onnx::GraphProto old = std::move(graph);
    graph = {};
    graph.set_name(old.name());
    *graph.mutable_output() = old.output();
    *graph.mutable_sparse_initializer() = old.sparse_initializer();
    for (const auto* values : {&old.input(), &old.value_info(), &old.output()}) {
      for (const auto& value : *values) {
        if (const int type = value.type().tensor_type().elem_type(); type != 0)
          scope[value.name()].dtype = dtype_numbered(type);
      }
    }
    // Stored tensors are written when they are first read, in the type that is wanted.
    for (const auto& tensor : old.initializer()) note_stored(scope[tensor.name()], tensor);
    for (const auto& input : old.input()) {
      if (scope[input.name()].stored == nullptr) *graph.add_input() = input;
    }
    for (const onnx::NodeProto& node : old.node()) {
      const onnx::AttributeProto* value =
          node.op_type() == "Constant" ? find_attribute(node, "value") : nullptr;
      if (value != nullptr && node.output_size() == 1) {
        note_stored(scope[node.output(0)], value->t());
      } else {
        add_node(graph, scope, node);
      }
    }
    for (const auto& output : old.output()) in_old_type(graph, scope, output.name());
  }

 private:
  static void note_stored(Forms& forms, const onnx::TensorProto& tensor) {
    forms = {dtype_numbered(tensor.data_type()), false, false, false, &tensor};
  }

  void add_node(onnx::GraphProto& graph, FormsByName& scope, onnx::NodeProto node) {
    const auto* schema =
        opsets_.contains(node.domain())
            ? onnx::OpSchemaRegistry::Schema(node.op_type(), opsets_[node.domain()], node.domain())
            : nullptr;
    bool is_data = node.input_size() == 0 && node.op_type() != "Constant";
    for (const std::string& name : node.input())
      is_data = is_data || (!name.empty() && scope[name].is_data);
    for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
      if (!attribute.has_g()) continue;
      convert(*attribute.mutable_g(), scope);
      schema = nullptr;
      is_data = true;
    }
    if (node.output_size() > 0 && kept_.contains(node.output(0))) schema = nullptr;
    const std::set<std::string> changed = schema != nullptr && is_data
                                              ? changed_constraints(*schema, node, scope)
                                              : std::set<std::string>{};
    const auto changes = [&](const Formals& formals, int slot) {
      return changed.contains(formal(formals, slot).GetTypeStr());
    };
    for (int slot = 0; slot < node.input_size(); ++slot) {
      const std::string name = node.input(slot);
      if (name.empty()) continue;
      node.set_input(slot, !changed.empty() && changes(schema->inputs(), slot)
                               ? in_new_type(graph, scope, name)
                               : in_old_type(graph, scope, name));
    }
    for (int slot = 0; slot < node.output_size(); ++slot) {
      if (node.output(slot).empty()) continue;
      Forms& forms = scope[node.output(slot)];
      forms.is_data = is_data && node.op_type() != "Shape" && node.op_type() != "Size";
      if (changed.empty() || !changes(schema->outputs(), slot)) continue;
      forms = {from_, false, true, true};
      node.set_output(slot, new_name(node.output(slot)));
    }
    *graph.add_node() = std::move(node);
  }

  static const onnx::OpSchema::FormalParameter& formal(const Formals& formals, int slot) {
    return formals.at(std::min<std::size_t>(slot, formals.size() - 1));
  }

  // Returns the type variables that take the new type, or none if the result could not follow.
  std::set<std::string> changed_constraints(const onnx::OpSchema& schema,
                                            const onnx::NodeProto& node, FormsByName& scope) const {
    const auto* const wanted = onnx::Utils::DataTypeUtils::ToType(type_from(to_));
    std::set<std::string> changed;
    for (int slot = 0; slot < node.input_size(); ++slot) {
      const auto& parameter = formal(schema.inputs(), slot);
      if (scope[node.input(slot)].dtype == from_ && parameter.GetTypes().contains(wanted))
        changed.insert(parameter.GetTypeStr());
    }
    const bool follows = changed.contains(formal(schema.outputs(), 0).GetTypeStr());
    const DType result = node.output_size() > 0 ? scope[node.output(0)].dtype : DType::unknown;
    if (!follows && !is_integer(result) && result != DType::boolean) changed.clear();
    return changed;
  }

  std::string new_name(const std::string& name) const {
    return fmt::format("{}/as_{}", name, dtype_name(to_));
  }

  std::string in_old_type(onnx::GraphProto& graph, FormsByName& scope,
                          const std::string& name) const {
    Forms& forms = scope[name];
    if (std::exchange(forms.in_old, true)) return name;
    if (forms.stored != nullptr) {
      (*graph.add_initializer() = *forms.stored).set_name(name);
    } else {
      *graph.add_node() = cast_node(new_name(name), name, from_);
    }
    return name;
  }

  std::string in_new_type(onnx::GraphProto& graph, FormsByName& scope,
                          const std::string& name) const {
    Forms& forms = scope[name];
    if (std::exchange(forms.in_new, true)) return new_name(name);
    if (forms.stored == nullptr) {
      *graph.add_node() = cast_node(name, new_name(name), to_);
      return new_name(name);
    }
    // A mask's huge constant must not become infinite, which would give NaN when multiplied by 0.
    const Number largest = highest_value(to_);
    Tensor tensor = map_elements(tensor_from(*forms.stored).value(), to_, [&](Number value) {
      return std::isfinite(value) ? std::clamp(value, -largest, largest) : value;
    });
    tensor.spec.name = new_name(name);
    *graph.add_initializer() = proto_from(tensor);
    return new_name(name);
  }

  DType from_ = DType::float32;
  DType to_;
  std::set<std::string> kept_;
  std::map<std::string, int> opsets_;
};

// A cast among these would keep a runtime from fusing them into an integer kernel, and the sums of
// an integer product do not fit a narrow type until they are scaled.
std::set<std::string> results_of_quantised_part(const Graph& graph) {
  using enum Operator::Conversion;
  std::set<std::string> quantised_next;
  std::for_each(graph.operators.rbegin(), graph.operators.rend(), [&](const Operator& node) {
    if (node.inputs.empty() || node.outputs.empty()) return;
    const bool clips = has({"Relu", "Clip"}, node.op);
    if (node.op == "QuantizeLinear" || (clips && quantised_next.contains(node.outputs[0].name)))
      quantised_next.insert(node.inputs[0]);
  });
  std::set<std::string> kept;
  std::set<std::string> dequantised;
  std::set<std::string> unscaled;
  for (const Operator& node : graph.operators) {
    if (node.outputs.empty()) continue;
    const auto reads = [&](const std::set<std::string>& tensors) {
      return std::ranges::any_of(node.inputs,
                                 [&](const std::string& input) { return tensors.contains(input); });
    };
    const std::string& result = node.outputs[0].name;
    if (node.conversion != none || (node.op == "Mul" && reads(unscaled)) ||
        (reads(dequantised) && node.macs.value != 0) ||
        (reads(kept) && quantised_next.contains(result)))
      kept.insert(result);
    if (node.conversion == dequantises) dequantised.insert(result);
    if (contains(node.op, "Integer") || node.op == "DynamicQuantizeLinear" ||
        (node.op == "Cast" && reads(unscaled))) {
      for (const Port& output : node.outputs) unscaled.insert(output.name);
    }
  }
  return kept;
}

void narrow(onnx::ModelProto& model, const Graph& graph, DType to) {
  // Convolutions take bfloat16 from this opset on.
  constexpr int with_bfloat16 = 22;
  const auto is_older = [](const auto& opset) {
    return opset.domain().empty() && opset.version() < with_bfloat16;
  };
  if (to == DType::bfloat16 && std::ranges::any_of(model.opset_import(), is_older)) {
    model = onnx::version_conversion::ConvertVersion(model, with_bfloat16);
  }
  onnx::shape_inference::InferShapes(model);
  // ONNX's inference knows no types behind an operator of another domain.
  FormsByName known;
  for (const Operator& node : graph.operators) {
    for (const Port& output : node.outputs)
      known[output.name].dtype = is_half(output.dtype) ? DType::float32 : output.dtype;
  }
  Converter(model, to, results_of_quantised_part(graph)).convert(*model.mutable_graph(), known);
  // From this version on, initializers need not be inputs.
  model.set_ir_version(std::max<std::int64_t>(model.ir_version(), 4));
}

}  // namespace

MemoryFile convert_precision(const std::filesystem::path& model, const Graph& graph, DType to) try {
  onnx::ModelProto proto = load_whole(model);
  if (proto.functions_size() > 0) onnx::inliner::InlineLocalFunctions(proto);
  widen_halves(proto);
  sort_nodes(*proto.mutable_graph());
  if (to != DType::float32) narrow(proto, graph, to);
  return saved(proto);
} catch (const std::exception& error) {
  throw Failure("the model cannot be converted to {}: {}", precision_name(to), error.what());
}

}  // namespace infermeter::onnx_format
