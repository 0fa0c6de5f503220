#include <algorithm>

#include <fmt/core.h>

#include "model/onnx/analysis/walker.hpp"
#include "model/onnx/protos.hpp"

namespace infermeter::onnx_format {
namespace {

std::optional<std::int64_t> scalar_of(const Value& value) {
  const std::optional<Tensor>& tensor = value.contents;
  if (!tensor || element_count(tensor->spec.shape) != 1) return std::nullopt;
  if (tensor->spec.dtype != DType::boolean && tensor->spec.dtype != DType::int64)
    return std::nullopt;
  return static_cast<std::int64_t>(element_at(tensor->spec.dtype, tensor->bytes.view(), 0));
}

Value of_unknown_shape(const Value& value) {
  return value.type.has_tensor_type() ? Value::of(value.dtype()) : Value{};
}

// Returns what is known of a value that is one or the other.
Value either(const Value& one, const Value& other) {
  return one.shape && one.shape == other.shape ? Value::of_type(one.type) : of_unknown_shape(one);
}

class ControlFlow {
 public:
  ControlFlow(const Walker& walker, NodeView& view, const Scope& scope, Findings& findings)
      : walker_(walker), view_(view), scope_(scope), findings_(findings) {}

  Walk walk_if() {
    const auto condition = scalar_of(view_.input(0));
    // The branch that is not taken still holds parameters.
    Findings ignored;
    const Walk then = walk_branch("then_branch", condition == 0 ? ignored : findings_);
    const Walk otherwise = walk_branch("else_branch", condition == 1 ? ignored : findings_);
    Walk result = condition == 0 ? otherwise : then;
    if (!condition)
      result.operators.insert(result.operators.end(), otherwise.operators.begin(),
                              otherwise.operators.end());
    result.parameters = then.parameters;
    result.parameters += otherwise.parameters;
    if (!condition) {
      if (then.macs.value != otherwise.macs.value) result.macs = unknown("the branch");
      for (std::size_t i = 0; i < std::min(then.outputs.size(), otherwise.outputs.size()); ++i) {
        result.outputs[i] = either(then.outputs[i], otherwise.outputs[i]);
      }
      note_dependence_on_data();
    }
    set_outputs(result.outputs);
    return result;
  }

  // The inputs are trips, condition and carried values. The body gets the trip's number first.
  Walk walk_loop() {
    std::vector<Value> arguments{Value::of(DType::int64, Shape{})};
    // While the loop runs, its condition is true.
    arguments.push_back(Value::of(DType::boolean, Shape{}));
    arguments.back().contents = Tensor{{"", DType::boolean, {}}, Blob("\x01")};
    for (int slot = 2; slot < view_.node.input_size(); ++slot) {
      arguments.push_back(Value::of_type(view_.input(slot).type));
    }
    Walk body = walk_body(arguments, 2);
    // ONNX Runtime obeys the body's condition even where the node has none.
    const bool runs_to_the_end = (!view_.has_input(1) || scalar_of(view_.input(1)) == 1) &&
                                 !body.outputs.empty() && scalar_of(body.outputs[0]) == 1;
    const auto trips = runs_to_the_end ? scalar_of(view_.input(0)) : std::nullopt;
    if (!trips) note_dependence_on_data();
    if (!body.outputs.empty()) body.outputs.erase(body.outputs.begin());
    return repeat(std::move(body), {arguments.begin() + 2, arguments.end()}, trips);
  }

  // The inputs are the carried values, then those that are scanned along an axis.
  Walk walk_scan() {
    const std::int64_t inputs = view_.node.input_size();
    const auto carried = inputs - std::clamp<std::int64_t>(
                                      int_attribute(view_.node, "num_scan_inputs", 0), 0, inputs);
    const onnx::AttributeProto* axes = find_attribute(view_.node, "scan_input_axes");
    std::vector<Value> arguments;
    std::optional<std::int64_t> trips;
    for (int slot = 0; slot < inputs; ++slot) {
      std::optional<Shape> shape = view_.input(slot).shape;
      if (slot >= carried) {
        const auto scanned = static_cast<int>(slot - carried);
        const auto axis = axes != nullptr && scanned < axes->ints_size() ? axes->ints(scanned) : 0;
        trips = view_.input_size(slot, axis);
        if (!trips) shape.reset();
        if (shape) shape->erase(axis < 0 ? shape->end() + axis : shape->begin() + axis);
      }
      arguments.push_back(Value::of(view_.input(slot).dtype(), shape));
    }
    Walk body = walk_body(arguments, 0);
    arguments.resize(carried);
    return repeat(std::move(body), arguments, trips);
  }

  // Nothing is known of how often, or on what, the subgraphs run.
  Walk walk_other() {
    Walk result;
    for (const onnx::AttributeProto& attribute : view_.node.attribute()) {
      if (!attribute.has_g()) continue;
      const Walk body = walker_.walk(attribute.g(), {.outer = &scope_}, findings_);
      result.operators.insert(result.operators.end(), body.operators.begin(), body.operators.end());
      result.parameters += body.parameters;
      if (body.macs.value != 0) result.macs = unknown("the number of runs");
    }
    return result;
  }

 private:
  Count unknown(std::string_view what) const {
    return Count::unknown(fmt::format("{} of {} depends on the data, which --input may settle",
                                      what, describe_node(view_.node)));
  }

  void note_dependence_on_data() {
    findings_.data_dependent_operators.push_back(describe_node(view_.node));
  }

  const onnx::GraphProto& subgraph(std::string_view name) const {
    const onnx::AttributeProto* attribute = find_attribute(view_.node, name);
    return attribute == nullptr ? onnx::GraphProto::default_instance() : attribute->g();
  }

  Walk walk_branch(std::string_view name, Findings& findings) {
    const onnx::GraphProto& branch = subgraph(name);
    for (int i = 0; i < std::min(branch.output_size(), view_.node.output_size()); ++i) {
      findings.uses.push_back(
          {.tensor = branch.output(i).name(), .results = {view_.node.output(i)}});
    }
    return walker_.walk(branch, {.outer = &scope_}, findings);
  }

  Walk walk_body(const std::vector<Value>& arguments, int first_passed_on) {
    const onnx::GraphProto& body = subgraph("body");
    Scope scope{.outer = &scope_};
    for (int i = 0; i < std::min<std::int64_t>(body.input_size(), std::ssize(arguments)); ++i) {
      scope.values[body.input(i).name()] = arguments[i];
      if (i < first_passed_on) continue;
      findings_.uses.push_back({.tensor = view_.node.input(i), .results = {body.input(i).name()}});
    }
    return walker_.walk(body, std::move(scope), findings_);
  }

  // One trip stands for all only if it leaves the carried shapes as it found them.
  Walk repeat(Walk body, const std::vector<Value>& carried, std::optional<std::int64_t> trips) {
    bool steady = body.outputs.size() >= carried.size();
    for (std::size_t i = 0; steady && i < carried.size(); ++i) {
      steady = carried[i].shape && carried[i].shape == body.outputs[i].shape;
    }
    if (trips) trips = std::max<std::int64_t>(*trips, 0);
    const bool stacks_in_front = find_attribute(view_.node, "scan_output_axes") == nullptr;
    for (std::size_t i = 0; i < body.outputs.size(); ++i) {
      Value& output = body.outputs[i];
      const bool is_stacked = i >= carried.size();
      if (!steady || !output.shape || (is_stacked && (!trips || !stacks_in_front))) {
        output = of_unknown_shape(output);
        continue;
      }
      Shape shape = *output.shape;
      if (is_stacked) shape.insert(shape.begin(), trips.value_or(0));
      output = Value::of(output.dtype(), shape);
    }
    set_outputs(body.outputs);
    if (body.macs.value.value_or(0) == 0) return body;
    body.macs = trips && steady ? Count{saturating_product(*body.macs.value, *trips)}
                                : unknown(trips ? "the size of each trip" : "the number of trips");
    return body;
  }

  void set_outputs(const std::vector<Value>& values) {
    std::copy_n(values.begin(), std::min(values.size(), view_.outputs.size()),
                view_.outputs.begin());
  }

  const Walker& walker_;
  NodeView& view_;
  const Scope& scope_;
  Findings& findings_;
};

}  // namespace

Walk walk_control_flow(const Walker& walker, NodeView& view, const Scope& scope,
                       Findings& findings) {
  ControlFlow flow(walker, view, scope, findings);
  if (view.op() == "If") return flow.walk_if();
  if (view.op() == "Loop") return flow.walk_loop();
  // Opset 8's Scan, which has a batch axis, takes one input more than its body.
  const onnx::AttributeProto* body = find_attribute(view.node, "body");
  if (view.op() == "Scan" && body != nullptr && body->g().input_size() == view.node.input_size()) {
    return flow.walk_scan();
  }
  return flow.walk_other();
}

}  // namespace infermeter::onnx_format
