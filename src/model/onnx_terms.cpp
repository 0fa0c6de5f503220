#include "model/onnx_terms.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "base/error.hpp"
#include "model/operator_table.hpp"

namespace infermeter {
namespace {

constexpr std::size_t rank_of_images = 4;

// An operator that is not listed keeps its name. That is ONNX's too, or else has no like there.
void take_onnx_name(Operator& node) {
  static const OperatorTable<const char*> names{
      {"Abs", "ABS"},
      {"Add", "ADD"},
      {"AveragePool", "AVERAGE_POOL_2D AvgPool"},
      {"BatchNormalization", "BatchNormInference"},
      {"Cast", "CAST Convert"},
      {"Clip", "Clamp RELU6 RELU_0_TO_1 RELU_N1_TO_1"},
      {"Concat", "CONCATENATION PACK"},
      {"Conv", "CONV_2D Convolution DEPTHWISE_CONV_2D GroupConvolution"},
      {"ConvTranspose", "ConvolutionBackpropData GroupConvolutionBackpropData TRANSPOSE_CONV"},
      {"Div", "DIV Divide"},
      {"Elu", "ELU"},
      {"Equal", "EQUAL"},
      {"Exp", "EXP"},
      {"Expand", "BROADCAST_TO Broadcast"},
      {"Gather", "EMBEDDING_LOOKUP GATHER"},
      {"Gelu", "GELU"},
      {"GRU", "GRUSequence"},
      {"HardSigmoid", "HSigmoid"},
      {"HardSwish", "HARD_SWISH HSwish"},
      {"LayerNormalization", "MVN"},
      {"LeakyRelu", "LEAKY_RELU"},
      {"Log", "LOG"},
      {"LogSoftmax", "LOG_SOFTMAX"},
      {"LRN", "LOCAL_RESPONSE_NORMALIZATION"},
      {"LSTM", "LSTMSequence UNIDIRECTIONAL_SEQUENCE_LSTM"},
      {"MatMul", "BATCH_MATMUL FULLY_CONNECTED"},
      {"Max", "MAXIMUM Maximum"},
      {"MaxPool", "MAX_POOL_2D"},
      {"Min", "MINIMUM Minimum"},
      {"Mul", "MUL Multiply SQUARE"},
      {"Neg", "NEG Negative"},
      {"Pad", "MIRROR_PAD PAD PADV2"},
      {"Pow", "POW Power"},
      {"PRelu", "PRELU PReLU"},
      {"ReduceMax", "REDUCE_MAX"},
      {"ReduceMean", "MEAN"},
      {"ReduceMin", "REDUCE_MIN"},
      {"ReduceSum", "SUM"},
      {"Relu", "RELU ReLU"},
      {"Reshape", "EXPAND_DIMS RESHAPE SQUEEZE"},
      {"Resize", "Interpolate RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR"},
      {"Shape", "SHAPE ShapeOf"},
      {"Sigmoid", "LOGISTIC Swish"},
      {"Slice", "SLICE STRIDED_SLICE StridedSlice"},
      {"Softmax", "SOFTMAX SoftMax"},
      {"Softplus", "SoftPlus"},
      {"Split", "SPLIT SPLIT_V UNPACK VariadicSplit"},
      {"Sqrt", "RSQRT SQRT"},
      {"Sub", "SUB Subtract"},
      {"Tanh", "TANH"},
      {"Transpose", "TRANSPOSE"},
      {"Where", "SELECT SELECT_V2 Select"},
  };
  if (node.op == "RESIZE_BILINEAR" || contains(node.mode, "linear")) node.mode = "linear";
  if (const auto* name = names.find(node.op)) node.op = *name;
}

// OpenVINO saves a model as it has read it, unless its converter has run, and simplifies it when it
// is loaded. These are the steps of that which change what is fused.
class Simplifier {
 public:
  explicit Simplifier(Graph& graph) : nodes_(graph.operators) {
    for (const Port& output : graph.outputs) readers_[output.name].push_back(nullptr);
    for (Operator& node : nodes_) {
      for (const std::string& input : node.inputs) readers_[input].push_back(&node);
    }
  }

  void run() {
    for (Operator& node : nodes_) {
      Operator* next = sole_reader(node);
      // A shape whose own shape alone is read gives only the rank, which is constant.
      if (node.op == "Shape" && next != nullptr && next->op == "Shape") node.inputs.clear();
      if (node.op == "Max" && next != nullptr && next->op == "Min") join_bounds(node, *next);
      if (node.op == "MaxPool" && node.outputs.size() == 2 &&
          !readers_.contains(node.outputs[1].name))
        node.outputs.pop_back();
    }
    std::erase_if(nodes_, [](const Operator& node) { return node.op.empty(); });
  }

 private:
  Operator* sole_reader(const Operator& node) const {
    const auto found = node.outputs.empty() ? readers_.end() : readers_.find(node.outputs[0].name);
    return found != readers_.end() && found->second.size() == 1 ? found->second[0] : nullptr;
  }

  static std::optional<std::size_t> slot_of_bound(const Operator& node) {
    if (node.inputs.size() != 2 || node.input_extents.size() != 2) return std::nullopt;
    for (const std::size_t slot : {0, 1}) {
      if (node.input_extents[slot].value_or(Extent{}).elements == 1) return slot;
    }
    return std::nullopt;
  }

  static void join_bounds(Operator& lower, Operator& upper) {
    const std::optional<std::size_t> slot = slot_of_bound(lower);
    if (!slot || !slot_of_bound(upper)) return;
    lower.op = "Clip";
    lower.inputs = {lower.inputs[1 - *slot]};
    lower.input_extents = {lower.input_extents[1 - *slot]};
    lower.outputs = upper.outputs;
    upper.op.clear();
  }

  std::vector<Operator>& nodes_;
  std::map<std::string, std::vector<Operator*>> readers_;  // Null stands for the model's caller.
};

bool has_rank_of_images(const Port& port) {
  return port.dimensions && port.dimensions->size() == rank_of_images;
}

// The operands of a matrix product have four axes in attention, and are no images.
void move_channels_first(Graph& graph, std::vector<Port>& inputs) {
  std::set<std::string> matrices;
  for (const Operator& node : graph.operators) {
    if (node.op != "MatMul") continue;
    matrices.insert(node.inputs.begin(), node.inputs.end());
    for (const Port& output : node.outputs) matrices.insert(output.name);
  }
  std::set<std::string> images;
  const auto move = [&](Port& port) {
    if (!has_rank_of_images(port) || matrices.contains(port.name)) return;
    std::vector<Dimension>& sizes = port.dimensions.value();
    std::rotate(sizes.begin() + 1, sizes.end() - 1, sizes.end());
    images.insert(port.name);
  };
  std::ranges::for_each(inputs, move);
  for (Operator& node : graph.operators) {
    std::ranges::for_each(node.outputs, move);
    if (!node.axes || node.inputs.empty() || !images.contains(node.inputs[0])) continue;
    constexpr std::array<std::int64_t, rank_of_images> moved{0, 2, 3, 1};
    for (std::int64_t& axis : *node.axes)
      axis = moved.at(static_cast<std::size_t>(axis) % rank_of_images);
  }
}

}  // namespace

void restate_as_onnx(const std::string& format, Graph& graph, std::vector<Port>& inputs) {
  if (format == "onnx") return;
  if (format != "tflite" && format != "openvino")
    throw BadInput("its format is {}, and only ONNX, TFLite and OpenVINO IR can be predicted",
                   format);
  std::ranges::for_each(graph.operators, take_onnx_name);
  Simplifier(graph).run();
  if (format == "tflite") move_channels_first(graph, inputs);
}

}  // namespace infermeter
