#include "model/pte/products.hpp"

#include <map>

#include "base/tensors/torch_types.hpp"
#include "base/text.hpp"

namespace infermeter::pte_format {
namespace {

std::int64_t size_at(const Shape& shape, std::int64_t axis) {
  if (std::ssize(shape) < std::max(axis + 1, -axis))
    throw BadInput("it is damaged: a tensor lacks an axis");
  return shape[axis < 0 ? shape.size() + axis : axis];
}

// XNNPACK's element types 1, 2, 13 and 14 are floating, and 8 and 10 have four bits.
std::string precision_of(const schema::XnnTensor& input, const schema::XnnTensor& weights) {
  static const std::map<int, std::string> floating{
      {1, "fp32"}, {2, "fp16"}, {13, "fp32"}, {14, "bf16"}};
  if (weights.element() == 8 || weights.element() == 10) return weight_only_precision(4);
  if (!floating.contains(input.element())) return "int8";
  return floating.contains(weights.element()) ? floating.at(input.element())
                                              : weight_only_precision(8);
}

// XNNPACK keeps channels last.
class XnnpackGraph {
 public:
  XnnpackGraph(Products& products, const schema::XnnGraph& graph) : products_(products) {
    for (const schema::XnnValue* value : items(graph.values())) {
      const schema::XnnQuantised* quantised = value->content_as_XnnQuantised();
      const auto* tensor =
          quantised != nullptr ? quantised->tensor() : value->content_as_XnnTensor();
      const std::int64_t elements = element_count(sizes_of(tensor));
      tensors_[tensor->id()] = tensor;
      if (tensor->data() > 0) products.parameters += {elements};
    }
  }

  void add(const schema::XnnNode& node) {
    add("FullyConnected", node.work_as_Dense());
    add("Convolution", node.work_as_Convolution());
    add("DepthwiseConvolution", node.work_as_Depthwise());
    add("TransposedConvolution", node.work_as_Transposed());
    add("BatchMatMul", node.work_as_Product());
    if (node.work_type() == schema::XnnWork::Attention)
      products_.other_macs += Count::no_cost_rule("XNNPACK's attention");
  }

 private:
  template <typename Work>
  void add(const std::string& op, const Work* work) {
    if (work == nullptr) return;
    const Shape input = sizes_of(tensors_[work->input()]);
    const Shape weights = sizes_of(tensors_[work->weights()]);
    const Shape output = sizes_of(tensors_[work->output()]);
    const std::string precision =
        precision_of(*tensors_[work->input()], *tensors_[work->weights()]);
    if (op.ends_with("Convolution") && !products_.layer_batch)
      products_.layer_batch = size_at(input, 0);
    if (op == "BatchMatMul") return products_.add(op, output, {size_at(input, -1)}, 1, precision);
    const Shape& spread = op == "TransposedConvolution" ? input : output;
    products_.add(op, spread, weights, size_at(spread, -1), precision);
  }

  Products& products_;
  std::map<std::uint32_t, const schema::XnnTensor*> tensors_;
};

bool has_no_macs(const std::string& name) {
  const Row harmless{"aten::*",
                     "dim_order_ops::*",
                     "executorch_prim::*",
                     "quantized_decomposed::*quantize_per_*",
                     "quantized_decomposed::choose_qparams*",
                     "quantized_decomposed::embedding*"};
  return std::ranges::any_of(harmless,
                             [&](const std::string& pattern) { return matches(pattern, name); });
}

}  // namespace

void Products::add(const std::string& op, const Shape& result, const Shape& weights,
                   std::int64_t channels, const std::string& precision) {
  const std::int64_t each = element_count(weights) / std::max<std::int64_t>(channels, 1);
  operators.push_back({.name = fmt::format("{}_{}", op, operators.size()),
                       .op = op,
                       .macs = {saturating_product(element_count(result), each)}});
  precisions.insert(precision);
}

// An operator's last argument is its result.
void add_operator(Products& products, const std::string& name,
                  const std::vector<const schema::Value*>& arguments) {
  constexpr std::size_t is_transposed = 6;
  const bool is_convolution = name == "aten::convolution";
  if (!is_convolution && !has({"aten::addmm", "aten::bmm", "aten::linear", "aten::mm"}, name)) {
    if (!has_no_macs(name)) products.other_macs += Count::no_cost_rule(name);
    return;
  }
  if (arguments.size() <= (is_convolution ? is_transposed : 2))
    throw BadInput("it is damaged: {} lacks arguments", name);
  const schema::Tensor* first = arguments[name == "aten::addmm" ? 1 : 0]->content_as_Tensor();
  const Shape input = sizes_of(first);
  const Shape output = sizes_of(arguments.back()->content_as_Tensor());
  const std::string precision = precision_name(dtype_of_torch(first->element()));
  if (!is_convolution) return products.add("MatMul", output, {size_at(input, -1)}, 1, precision);
  const Shape weights = sizes_of(arguments[1]->content_as_Tensor());
  const schema::Switch* transposed = arguments[is_transposed]->content_as_Switch();
  products.add("Convolution", transposed != nullptr && transposed->is_on() ? input : output,
               weights, size_at(weights, 0), precision);
  if (!products.layer_batch) products.layer_batch = size_at(input, 0);
}

// A header may come first, which says where the graph lies.
void add_xnnpack_delegate(Products& products, std::string_view bytes) {
  if (bytes.size() > 8 && bytes.substr(4, 4) == "XH00")
    bytes = bytes.substr(std::min<std::size_t>(number_at<std::uint32_t>(bytes, 10), bytes.size()),
                         number_at<std::uint32_t>(bytes, 14));
  const auto& stored = verified<schema::XnnGraph>(bytes);
  XnnpackGraph graph(products, stored);
  for (const schema::XnnNode* node : items(stored.nodes())) graph.add(*node);
}

}  // namespace infermeter::pte_format
