#include <algorithm>
#include <set>

#include "base/error.hpp"
#include "base/random.hpp"
#include "base/text.hpp"
#include "model/caffe/layers.hpp"
#include "model/caffe/net.hpp"
#include "model/formats.hpp"

namespace infermeter::caffe_format {
namespace {

namespace fs = std::filesystem;

// Layers share a tensor by giving it one name. `shared` has the names that are counted already.
Count claim_parameters(const schema::Layer& layer, const std::vector<Stored>& weights,
                       std::set<std::string>& shared) {
  Count total;
  for (int i = 0; i < std::ssize(weights); ++i) {
    const std::string name = i < layer.param_size() ? layer.param(i).name() : "";
    if (weights[i].learnt && (name.empty() || shared.insert(name).second))
      total += {element_count(weights[i].shape)};
  }
  return total;
}

class CaffeModel final : public Model {
 public:
  CaffeModel(Prototxt prototxt, std::optional<StoredSizes> stored)
      : net_(std::move(prototxt.net)),
        descriptions_(std::move(prototxt.descriptions)),
        stored_(std::move(stored)) {
    inputs_ = inputs_of(net_);
  }

  bool resizable() const override { return true; }

  Graph analyse(const std::vector<Port>& inputs,
                const std::map<std::string, Tensor>& /*values*/) const override {
    Graph graph{.precision = "fp32"};
    if (const auto shape = inputs[0].shape(); shape && shape->size() > 1)
      graph.layer_batch = shape->front();
    std::set<std::string> shared;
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
           node.axes = facts.axes;
           if (facts.weights) node.parameters = claim_parameters(layer, *facts.weights, shared);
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
    const schema::Layer* first_unknown = nullptr;
    walk(inputs, [&](const schema::Layer& layer, const LayerFacts& facts,
                     const std::vector<Port>& /*tops*/) {
      if (first_unknown == nullptr && facts.outputs.empty() && layer.top_size() > 0)
        first_unknown = &layer;
      // A fork's layer may need no weights, and the runtime says so if it does.
      if (!facts.weights && !needs_weights(layer)) return;
      if (!facts.weights) {
        throw BadInput(
            "weights cannot be generated for {} '{}', since there is no rule for {}: put the "
            "caffemodel beside the prototxt",
            layer.type(), layer.name(),
            describe(first_unknown == nullptr ? layer : *first_unknown));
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
  const std::string& describe(const schema::Layer& layer) const {
    const auto found = std::find_if(net_.layer().begin(), net_.layer().end(),
                                    [&](const schema::Layer& each) { return &each == &layer; });
    return descriptions_.at(found - net_.layer().begin());
  }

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
    std::set<std::string> taken;  // A later layer reads or overwrites these.
    std::vector<Port> outputs;
    for (std::size_t at = operators.size(); at-- > 0;) {
      const Operator& node = operators[at];
      for (std::size_t i = node.outputs.size(); i-- > 0;) {
        if (!taken.insert(node.outputs[i].name).second) continue;
        outputs.emplace_back(node.outputs[i]).name =
            i == 0 ? node.name : fmt::format("{}.{}", node.name, i);
      }
      taken.insert(node.inputs.begin(), node.inputs.end());
    }
    std::ranges::reverse(outputs);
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
  std::vector<std::string> descriptions_;
  std::optional<StoredSizes> stored_;
};

}  // namespace

// Without a caffemodel, the model generates its own weights.
ModelFile read(const ModelBytes& bytes) {
  ModelFile file;
  Prototxt net = parse_prototxt(bytes.graph);
  std::optional<StoredSizes> stored;
  if (bytes.weights) {
    stored = scan_caffemodel(*bytes.weights, file.subnormal_weights);
  } else {
    file.warnings.push_back({"generated_weights",
                             "No caffemodel has the prototxt's name, so the weights are random, "
                             "which serves for timing. "
                             "To use trained ones, give the caffemodel as the MODEL."});
  }
  file.model = std::make_shared<CaffeModel>(std::move(net), std::move(stored));
  return file;
}

Row prototxts_for(const fs::path& caffemodel) {
  const std::string stem = caffemodel.stem();
  return {stem + ".prototxt", stem + "_deploy.prototxt", "deploy.prototxt"};
}

}  // namespace infermeter::caffe_format
