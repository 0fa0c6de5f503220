#include "model/caffe/reader.hpp"

#include <algorithm>
#include <limits>

#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/text_format.h>

#include "base/elements.hpp"
#include "base/error.hpp"
#include "base/random.hpp"
#include "base/text.hpp"
#include "model/caffe/layers.hpp"

namespace infermeter::caffe_format {
namespace {

namespace fs = std::filesystem;
namespace protobuf = google::protobuf;

constexpr std::int64_t largest_message = std::numeric_limits<int>::max();

struct FirstError final : protobuf::io::ErrorCollector {
  void AddError(int line, int /*column*/, const std::string& message) override {
    if (text.empty()) text = fmt::format("line {}: {}", line + 1, message);
  }
  std::string text;
};

void upgrade_old_layers(schema::Net& net) {
  for (schema::OldLayer& old : *net.mutable_layers()) {
    schema::Layer& layer = *net.add_layer();
    layer.set_name(old.name());
    layer.set_type(schema::OldLayer::Type_Name(old.type()));
    *layer.mutable_bottom() = old.bottom();
    *layer.mutable_top() = old.top();
    layer.mutable_blobs()->Swap(old.mutable_blobs());
    *layer.mutable_concat_param() = old.concat_param();
    *layer.mutable_convolution_param() = old.convolution_param();
    *layer.mutable_inner_product_param() = old.inner_product_param();
    *layer.mutable_pooling_param() = old.pooling_param();
    *layer.mutable_slice_param() = old.slice_param();
  }
}

schema::Net parse_prototxt(std::string_view text) {
  protobuf::TextFormat::Parser parser;
  FirstError error;
  parser.RecordErrorsTo(&error);
  parser.AllowUnknownField(true);
  parser.SetRecursionLimit(64);
  schema::Net net;
  if (!parser.ParseFromString(std::string(without_byte_order_mark(text)), &net)) {
    throw BadInput("it is not a whole Caffe prototxt: {}", error.text);
  }
  upgrade_old_layers(net);
  if (net.layer().empty()) throw BadInput("it has no layers: give the network's deploy prototxt");
  return net;
}

std::vector<Port> inputs_of(const schema::Net& net) {
  std::vector<Port> inputs;
  const auto add = [&](const std::string& name, auto begin, auto end) {
    Port& port = inputs.emplace_back(Port{name, DType::float32});
    if (begin == end) return;
    port.dimensions.emplace();
    for (auto size = begin; size != end; ++size)
      port.dimensions->push_back(*size > 0 ? Dimension{*size} : Dimension{});
  };
  const auto add_shaped = [&](const std::string& name, const auto& shapes, int i) {
    const schema::Sizes& sizes =
        shapes.empty() ? schema::Sizes::default_instance() : shapes[std::min(i, shapes.size() - 1)];
    add(name, sizes.dim().begin(), sizes.dim().end());
  };
  for (int i = 0; i < net.input_size(); ++i) {
    if (net.input_dim_size() < 4 * (i + 1)) {
      add_shaped(net.input(i), net.input_shape(), i);
    } else {
      add(net.input(i), net.input_dim().begin() + 4 * i, net.input_dim().begin() + 4 * (i + 1));
    }
  }
  for (const schema::Layer& layer : net.layer()) {
    for (int i = 0; layer.type() == "Input" && i < layer.top_size(); ++i)
      add_shaped(layer.top(i), layer.input_param().shape(), i);
  }
  if (inputs.empty())
    throw BadInput(
        "it declares no input, as a file for training does not: give the deploy prototxt");
  return inputs;
}

// For each layer, the number of values in each of its tensors.
using StoredSizes = std::map<std::string, Shape>;

StoredSizes scan_caffemodel(std::string_view bytes, std::int64_t& subnormals) {
  schema::Net net;
  if (std::ssize(bytes) > largest_message ||
      !net.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) {
    throw BadInput("its caffemodel is truncated or damaged");
  }
  upgrade_old_layers(net);
  StoredSizes sizes;
  for (const schema::Layer& layer : net.layer()) {
    for (const schema::Weights& blob : layer.blobs()) {
      // Only OpenCV's own tool writes raw data, and then as fp16.
      sizes[layer.name()].push_back(blob.data_size() + blob.double_data_size() +
                                    std::ssize(blob.raw_data()) / 2);
      subnormals += count_subnormals(
          DType::float32,
          {reinterpret_cast<const char*>(blob.data().data()), blob.data_size() * sizeof(float)});
    }
  }
  return sizes;
}

class CaffeModel final : public Model {
 public:
  CaffeModel(schema::Net net, std::optional<StoredSizes> stored)
      : net_(std::move(net)), inputs_(inputs_of(net_)), stored_(std::move(stored)) {}

  const std::vector<Port>& inputs() const override { return inputs_; }
  bool resizable() const override { return true; }

  Graph analyse(const std::vector<Port>& inputs,
                const std::map<std::string, Tensor>& /*values*/) const override {
    Graph graph{.precision = "fp32"};
    if (const auto shape = inputs[0].shape(); shape && shape->size() > 1)
      graph.layer_batch = shape->front();
    std::vector<std::string> output_blobs;
    walk(inputs,
         [&](const schema::Layer& layer, const LayerFacts& facts, const std::vector<Port>& tops) {
           const Count unknown = Count::unknown(fmt::format(
               "there is no rule for {} '{}', or for its input", layer.type(), layer.name()));
           Operator node{layer.name(),
                         layer.type(),
                         {layer.bottom().begin(), layer.bottom().end()},
                         tops,
                         facts.weights ? Count{facts.macs} : unknown,
                         facts.weights ? Count{} : unknown};
           for (const Stored& stored : facts.weights.value_or(std::vector<Stored>{})) {
             if (stored.learnt) node.parameters += {element_count(stored.shape)};
           }
           if (facts.weights) require_stored(layer, *facts.weights);
           if (layer.type() == "DetectionOutput" || layer.type() == "Proposal") {
             graph.data_dependent_operators.push_back(
                 fmt::format("{} '{}'", layer.type(), layer.name()));
           }
           graph.operators.push_back(std::move(node));
         });
    graph.outputs = unread_results(graph.operators);
    return graph;
  }

  std::optional<MemoryFile> generate_weights(const std::vector<Port>& inputs,
                                             std::uint64_t seed) const override {
    if (stored_) return std::nullopt;
    MemoryFile file;
    std::uint64_t stream = 0;
    std::int64_t bytes = 0;
    walk(inputs, [&](const schema::Layer& layer, const LayerFacts& facts,
                     const std::vector<Port>& /*tops*/) {
      if (!facts.weights) {
        throw BadInput(
            "weights cannot be generated for {} '{}': put the caffemodel beside the prototxt",
            layer.type(), layer.name());
      }
      // Messages end to end read as one, so a layer at a time is held in memory.
      schema::Net part;
      schema::Layer& weighted = *part.add_layer();
      weighted.set_name(layer.name());
      weighted.set_type(layer.type());
      for (const Stored& stored : *facts.weights) {
        bytes = saturating_sum(bytes, byte_size(DType::float32, stored.shape));
        if (bytes > largest_message)
          throw BadInput("its weights exceed the 2 GiB that a caffemodel holds");
        fill(*weighted.add_blobs(), stored, Random(seed, --stream));
      }
      if (weighted.blobs_size() > 0) file.append(part.SerializeAsString());
    });
    return file;
  }

 private:
  template <typename Visit>
  void walk(const std::vector<Port>& inputs, Visit visit) const {
    std::map<std::string, std::optional<Shape>> blobs;
    for (const Port& input : inputs) blobs[input.name] = input.shape();
    for (const schema::Layer& layer : net_.layer()) {
      if (layer.type() == "Input") continue;
      std::optional<std::vector<Shape>> shapes = std::vector<Shape>{};
      for (const std::string& bottom : layer.bottom()) {
        if (!blobs.contains(bottom))
          throw BadInput("layer '{}' reads '{}', which no layer writes", layer.name(), bottom);
        if (shapes && blobs[bottom]) shapes->push_back(*blobs[bottom]);
        if (!blobs[bottom]) shapes.reset();
      }
      const LayerFacts facts = checked_facts(layer, shapes);
      std::vector<Port> tops;
      for (const std::string& name : layer.top()) {
        Port top{name, DType::float32};
        if (tops.size() < facts.outputs.size()) top.set_shape(facts.outputs[tops.size()]);
        blobs[name] = top.shape();
        tops.push_back(std::move(top));
      }
      visit(layer, facts, tops);
    }
  }

  static LayerFacts checked_facts(const schema::Layer& layer,
                                  const std::optional<std::vector<Shape>>& inputs) try {
    LayerFacts facts = facts_of(layer, inputs);
    for (const Shape& shape : facts.outputs) {
      if (!shape.empty() && std::ranges::min(shape) < 1)
        throw BadInput("its output would be {}", format_shape(shape));
    }
    return facts;
  } catch (const BadInput& error) {
    throw BadInput("{} '{}' cannot run at these input shapes: {}", layer.type(), layer.name(),
                   error.what());
  } catch (const std::out_of_range&) {
    throw BadInput("{} '{}' lacks an input, or a dimension of one", layer.type(), layer.name());
  }

  // Blobs are overwritten in place, so an output goes by the name of the layer that wrote it last.
  static std::vector<Port> unread_results(const std::vector<Operator>& operators) {
    std::vector<std::pair<std::string, Port>> open;
    for (const Operator& node : operators) {
      std::erase_if(open, [&](const auto& result) { return has(node.inputs, result.first); });
      for (std::size_t i = 0; i < node.outputs.size(); ++i) {
        open.emplace_back(node.outputs[i].name, node.outputs[i]).second.name =
            i == 0 ? node.name : fmt::format("{}.{}", node.name, i);
      }
    }
    std::vector<Port> outputs;
    outputs.reserve(open.size());
    for (const auto& [blob, port] : open) outputs.push_back(port);
    return outputs;
  }

  void require_stored(const schema::Layer& layer, const std::vector<Stored>& weights) const {
    if (!stored_ || weights.empty()) return;
    const auto found = stored_->find(layer.name());
    if (found == stored_->end())
      throw BadInput("the caffemodel has no weights for layer '{}'", layer.name());
    if (found->second.front() != element_count(weights.front().shape)) {
      throw BadInput("layer '{}' needs {} weights at these input shapes, and the caffemodel has {}",
                     layer.name(), element_count(weights.front().shape), found->second.front());
    }
  }

  static void fill(schema::Weights& blob, const Stored& stored, Random random) {
    blob.mutable_shape()->mutable_dim()->Add(stored.shape.begin(), stored.shape.end());
    blob.mutable_data()->Resize(static_cast<int>(element_count(stored.shape)), 0);
    for (float& value : *blob.mutable_data())
      value = stored.centre + stored.spread * (2 * random.uniform() - 1);
  }

  schema::Net net_;
  std::vector<Port> inputs_;
  std::optional<StoredSizes> stored_;
};

}  // namespace

ModelFile read(std::string_view prototxt, std::optional<std::string_view> weights) {
  ModelFile file{.format = "caffe"};
  schema::Net net = parse_prototxt(prototxt);
  std::optional<StoredSizes> stored;
  if (weights) {
    stored = scan_caffemodel(*weights, file.subnormal_weights);
  } else {
    file.warnings.push_back({"generated_weights",
                             "No caffemodel has the prototxt's name, so the weights are random, "
                             "which serves for timing. "
                             "To use trained ones, give the caffemodel as the MODEL."});
  }
  file.model = std::make_shared<CaffeModel>(std::move(net), std::move(stored));
  return file;
}

fs::path prototxt_for(const fs::path& caffemodel) {
  const std::string stem = caffemodel.stem();
  const std::vector<std::string> names{stem + ".prototxt", stem + "_deploy.prototxt",
                                       "deploy.prototxt"};
  for (const std::string& name : names) {
    if (fs::path path = caffemodel.parent_path() / name; exists(path)) return path;
  }
  throw BadInput("it has only weights, and needs beside it {}", join(names, " or "));
}

}  // namespace infermeter::caffe_format
