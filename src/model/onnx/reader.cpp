#include "model/onnx/reader.hpp"

#include <algorithm>
#include <limits>
#include <set>

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>
#include <onnx/defs/schema.h>
#include <onnx/inliner/inliner.h>
#include <future>
#include <map>
#include <tuple>

#include "base/digest.hpp"
#include "base/error.hpp"
#include "base/system/child_process.hpp"
#include "base/tensors/tensor.hpp"
#include "base/units.hpp"
#include "model/onnx/analysis/rules.hpp"
#include "model/onnx/analysis/walker.hpp"
#include "model/onnx/node_order.hpp"
#include "model/onnx/weights.hpp"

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

// Replaces each call of a local function by its body. Throws BadInput, before any is replaced, if
// the functions nest too deeply or would add too many nodes.
void inline_functions(onnx::ModelProto& model) {
  if (model.functions_size() == 0) return;
  if (InlinedSize(model).of(model.graph().node(), 0).nodes > most_inlined_nodes) {
    throw BadInput("its functions expand to more than the limit of {} nodes", most_inlined_nodes);
  }
  onnx::inliner::InlineLocalFunctions(model);
}

// Earlier versions had to list every weight as an input, and runtimes take those for constants.
constexpr int first_version_with_defaults = 4;

Port input_port(const onnx::ValueInfoProto& input) {
  Port port = port_from(input.name(), input.type());
  if (port.kind != "sequence") return port;
  const onnx::TypeProto& type = input.type();
  port =
      port_from(input.name(), (type.has_optional_type() ? type.optional_type().elem_type() : type)
                                  .sequence_type()
                                  .elem_type());
  if (port.dimensions) port.dimensions->emplace(port.dimensions->begin());
  port.kind = port.kind == "tensor" ? "sequence" : "sequence of " + port.kind + "s";
  return port;
}

class OnnxModel final : public Model {
 public:
  OnnxModel(onnx::ModelProto&& proto, bool may_be_damaged)
      : proto_(std::move(proto)), may_be_damaged_(may_be_damaged) {
    if (may_be_damaged) sort_nodes(*proto_.mutable_graph());
    // Old exporters list the weights as inputs too.
    std::set<std::string> weights;
    for (const auto& tensor : proto_.graph().initializer()) weights.insert(tensor.name());
    for (const auto& input : proto_.graph().input()) {
      if (!weights.contains(input.name())) {
        inputs_.push_back(input_port(input));
      } else if (proto_.ir_version() >= first_version_with_defaults) {
        optional_inputs_.push_back(input_port(input));
      }
    }
    for (Port& input : inputs_) {
      if (is_integer(input.dtype)) input.quantisation = quantisation_of(proto_.graph(), input.name);
    }
    for (const onnx::NodeProto& node : proto_.graph().node()) {
      const auto axis = batch_axis_of(node);
      if (!axis || node.input_size() == 0) continue;
      const auto port = std::ranges::find(inputs_, node.input(0), &Port::name);
      if (port != inputs_.end()) port->batch_axis = *axis;
    }
  }

  std::vector<Port> optional_inputs() const override { return optional_inputs_; }

  Graph analyse(const std::vector<Port>& inputs,
                const std::map<std::string, Tensor>& values) const override {
    const auto analysis = [&] { return analyse_model(proto_, inputs, values); };
    // Some of ONNX's shape rules index with a node's attributes unchecked.
    const std::string question = may_be_damaged_ ? digest_of_question(inputs, values) : "";
    if (may_be_damaged_ && !probed_.contains(question)) {
      onnx::OpSchemaRegistry::Schema("Identity");  // Fills the registry once, for both attempts.
      if (const auto crash = probe_for_crash(analysis)) {
        throw BadInput("the model is damaged: ONNX's shape inference {}", *crash);
      }
      probed_.insert(question);
    }
    return analysis();
  }

 private:
  static std::string digest_of_question(const std::vector<Port>& inputs,
                                        const std::map<std::string, Tensor>& values) {
    std::string digest;
    for (const Port& input : inputs) digest = digest_of({digest, input.describe_shape()});
    for (const auto& [name, value] : values) digest = digest_of({digest, name, value.bytes.view()});
    return digest;
  }

  onnx::ModelProto proto_;
  bool may_be_damaged_;
  mutable std::set<std::string> probed_;
  std::vector<Port> optional_inputs_;
};

// Every exporter writes `ir_version` first: field 1, a small number.
bool starts_like_a_model(std::string_view bytes) {
  return bytes[0] == 0x08 && (bytes.size() == 1 || (bytes[1] > 0 && bytes[1] < 64));
}

bool ends_inside_a_field(std::string_view bytes) {
  using google::protobuf::internal::WireFormatLite;
  google::protobuf::io::CodedInputStream stream(reinterpret_cast<const std::uint8_t*>(bytes.data()),
                                                static_cast<int>(bytes.size()));
  while (const std::uint32_t tag = stream.ReadTag()) {
    if (!WireFormatLite::SkipField(&stream, tag)) return true;
  }
  return false;
}

onnx::ModelProto parse(const std::string& name, std::string_view bytes) {
  onnx::ModelProto proto;
  const bool parsed = proto.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()));
  if (parsed && proto.graph().output_size() > 0 && proto.opset_import_size() > 0) return proto;
  if (!starts_like_a_model(bytes)) throw BadInput("{} is not an ONNX model", name);
  if (!parsed && ends_inside_a_field(bytes)) {
    throw BadInput("{} is truncated: it ends after {} bytes, in the middle of an ONNX model", name,
                   bytes.size());
  }
  if (!parsed) throw BadInput("{} is damaged, or not an ONNX model: it cannot be parsed", name);
  throw BadInput("{} is truncated, or not an ONNX model: it has no {}", name,
                 !proto.has_graph()               ? "graph"
                 : proto.opset_import_size() == 0 ? "opset"
                                                  : "outputs");
}

}  // namespace

ModelFile read(const ModelBytes& file) {
  const std::filesystem::path& path = file.path;
  const std::string_view bytes = file.graph;
  if (bytes.size() > std::numeric_limits<int>::max()) {
    throw BadInput(
        "{} has {}, and an ONNX file holds at most 2 GiB: save the weights as external data",
        path.string(), format_bytes(bytes.size()));
  }
  Digester digester;
  std::future<void> hashing = std::async(std::launch::async, [&] { digester.add(bytes); });
  onnx::ModelProto proto = parse(path.string(), bytes);
  try {
    const WeightScan weights = scan_and_drop_weights(proto, path.parent_path());
    hashing.get();
    std::int64_t size = std::ssize(bytes);
    std::vector<FileStamp> stamps;
    for (const auto& [location, data] : weights.external_files) {
      digester.add(data.bytes());
      size += std::ssize(data.bytes());
      stamps.push_back(data.stamp());
    }
    inline_functions(proto);
    return {std::make_shared<OnnxModel>(std::move(proto), true),
            "onnx",
            digester.digest(),
            size,
            weights.subnormals,
            stamps};
  } catch (const std::exception& error) {
    throw BadInput("{}: {}", path.string(), error.what());
  }
}

std::shared_ptr<const Model> model_from(onnx::ModelProto&& proto) {
  return std::make_shared<OnnxModel>(std::move(proto), false);
}

}  // namespace infermeter::onnx_format
