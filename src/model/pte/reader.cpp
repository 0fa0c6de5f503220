#include <algorithm>

#include "base/lists.hpp"
#include "base/tensors/torch_types.hpp"
#include "model/formats.hpp"
#include "model/pte/products.hpp"

// An ExecuTorch program is a flat buffer of methods, with segments of data after it.
namespace infermeter::pte_format {
namespace {

template <typename T>
const T& entry_of(const flatbuffers::Vector<flatbuffers::Offset<T>>* list, std::int64_t position) {
  if (position < 0 || std::cmp_greater_equal(position, flatbuffers::VectorLength(list)))
    throw BadInput("it is damaged: it refers to a part that it lacks");
  return *list->Get(position);
}

std::vector<std::string_view> segments_of(const schema::Program& program, std::string_view bytes) {
  const bool has_header = bytes.size() > 12 && bytes.substr(8, 2) == "eh";
  const std::uint64_t base = has_header ? number_at<std::uint64_t>(bytes, 24) : 0;
  return transformed(items(program.segments()), [&](const schema::Segment* segment) {
    if (segment->size() == 0) return std::string_view();
    if (std::max({base, segment->offset(), segment->size()}) > bytes.size() ||
        base + segment->offset() + segment->size() > bytes.size())
      throw BadInput("it is truncated: it ends after {} bytes, before its data does", bytes.size());
    return bytes.substr(base + segment->offset(), segment->size());
  });
}

class PteModel final : public Model {
 public:
  PteModel(const schema::Program& program, const schema::Method& method, const ModelBytes& file) {
    for (const std::int32_t input : items(method.inputs())) {
      const schema::Tensor* tensor = entry_of(method.values(), input).content_as_Tensor();
      if (tensor == nullptr) continue;
      inputs_.push_back(port_of(fmt::format("input{}", inputs_.size()), tensor));
      is_dynamic_ |= tensor->is_dynamic();
    }
    for (const std::int32_t output : items(method.outputs())) {
      const schema::Tensor* tensor = entry_of(method.values(), output).content_as_Tensor();
      outputs_.push_back(port_of(fmt::format("output{}", outputs_.size()), tensor));
    }
    count_weights(method, file);
    const std::vector<std::string_view> segments = segments_of(program, file.graph);
    for (const schema::Chain* chain : items(method.chains())) {
      for (const schema::Instruction* instruction : items(chain->instructions()))
        add(*instruction, program, method, segments);
    }
  }

  // The sizes of such an input are upper bounds.
  bool resizable() const override { return is_dynamic_; }

  // The products stand in a row, which keeps their order for the profiler's kernels.
  Graph analyse(const std::vector<Port>& inputs,
                const std::map<std::string, Tensor>& /*values*/) const override {
    Graph graph{.outputs = outputs_,
                .operators = products_.operators,
                .precision = overall_precision(products_.precisions, inputs, outputs_),
                .layer_batch = products_.layer_batch};
    std::string last = inputs.empty() ? "" : inputs[0].name;
    for (Operator& node : graph.operators) {
      node.inputs = {std::exchange(last, node.name)};
      node.outputs = {{node.name}};
    }
    graph.operators.push_back({.name = "the rest",
                               .op = "other",
                               .macs = products_.other_macs,
                               .parameters = products_.parameters});
    if (std::ranges::equal(inputs, inputs_, {}, &Port::shape, &Port::shape)) return graph;
    for (Operator& node : graph.operators)
      node.macs = Count::unknown("a program shows only its largest sizes");
    for (Port& output : graph.outputs) output.dimensions.reset();
    graph.layer_batch.reset();
    return graph;
  }

 private:
  static Port port_of(const std::string& name, const schema::Tensor* tensor) {
    if (tensor == nullptr) return {.name = name, .kind = "value other than a tensor"};
    Port port{name, dtype_of_torch(tensor->element())};
    port.set_shape(sizes_of(tensor));
    return port;
  }

  void count_weights(const schema::Method& method, const ModelBytes& file) {
    for (const schema::Value* value : items(method.values())) {
      const schema::Tensor* tensor = value->content_as_Tensor();
      if (tensor == nullptr) continue;
      const bool is_external = tensor->storage() != nullptr && tensor->storage()->is_external();
      if (is_external && !file.weights)
        throw BadInput("its weights are apart: put them beside it as {}",
                       file.path.filename().replace_extension(".ptd").string());
      if ((is_external || tensor->data() > 0) && tensor->allocation() == nullptr)
        products_.parameters += {element_count(sizes_of(tensor))};
    }
  }

  void add(const schema::Instruction& instruction, const schema::Program& program,
           const schema::Method& method, const std::vector<std::string_view>& segments) {
    if (instruction.action_type() == schema::Action::Jump)
      products_.other_macs += Count::unknown("the program's work depends on its branches");
    if (const schema::Call* call = instruction.action_as_OperatorCall()) {
      add_operator(
          products_, flatbuffers::GetString(entry_of(method.operators(), call->callee()).name()),
          transformed(items(call->arguments()),
                      [&](std::int32_t value) { return &entry_of(method.values(), value); }));
    }
    const schema::Call* call = instruction.action_as_DelegateCall();
    if (call == nullptr) return;
    const schema::Delegate& delegate = entry_of(method.delegates(), call->callee());
    const std::string backend = flatbuffers::GetString(delegate.backend());
    const schema::Place* place = delegate.place();
    if (backend != "XnnpackBackend" || place == nullptr) {
      products_.other_macs += Count::unknown(backend + " does not show its layers");
      products_.parameters += Count::unknown(backend + " does not show its weights");
    } else if (place->is_in_segment()) {
      entry_of(program.segments(), place->position());
      add_xnnpack_delegate(products_, segments[place->position()]);
    } else if (const auto* bytes =
                   entry_of(program.inline_delegates(), place->position()).bytes()) {
      add_xnnpack_delegate(products_,
                           {reinterpret_cast<const char*>(bytes->data()), bytes->size()});
    }
  }

  std::vector<Port> outputs_;
  Products products_;
  bool is_dynamic_ = false;
};

}  // namespace

ModelFile read(const ModelBytes& file) {
  const auto& program = verified<schema::Program>(file.graph);
  const Row names = transformed(items(program.methods()), [](const schema::Method* method) {
    return flatbuffers::GetString(method->name());
  });
  if (names.empty()) throw BadInput("it has no method");
  const std::string name = file.signature.value_or(has(names, "forward") ? "forward" : names[0]);
  if (!has(names, name))
    throw BadInput("--signature: it has no method '{}'{}; it has {}", name, suggestion(name, names),
                   join(names));
  const schema::Method& method =
      entry_of(program.methods(), std::ranges::find(names, name) - names.begin());
  return {.model = std::make_shared<PteModel>(program, method, file),
          .signatures = names,
          .signature = name};
}

}  // namespace infermeter::pte_format
