#include "model/caffe/net.hpp"

#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/text_format.h>

#include "base/error.hpp"
#include "base/tensors/elements.hpp"
#include "base/text.hpp"

namespace infermeter::caffe_format {
namespace {

namespace protobuf = google::protobuf;

struct Complaints final : protobuf::io::ErrorCollector {
  void AddError(int line, int /*column*/, const std::string& message) override {
    if (text.empty()) text = fmt::format("line {}: {}", line + 1, message);
  }
  // The message ends with the name of a field that was skipped, in quotes.
  void AddWarning(int line, int /*column*/, const std::string& message) override {
    const std::vector<std::string> parts = split(message, '"');
    if (parts.size() == 5 && parts[1].ends_with("Layer") && parts[3].ends_with("_param"))
      unknown_settings.emplace(line, parts[3]);
  }
  std::string text;
  std::map<int, std::string> unknown_settings;  // The key is a line.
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
    for (const std::string& name : old.param()) layer.add_param()->set_name(name);
  }
}

std::vector<std::string> describe_layers(const schema::Net& net,
                                         const protobuf::TextFormat::ParseInfoTree& places,
                                         const std::map<int, std::string>& unknown_settings) {
  const int new_layers = net.layer_size() - net.layers_size();
  std::vector<std::string> descriptions;
  for (const schema::Layer& layer : net.layer()) {
    const int i = static_cast<int>(descriptions.size());
    const auto [start, end] = places.GetLocationRange(
        schema::Net::descriptor()->FindFieldByName(i < new_layers ? "layer" : "layers"),
        i < new_layers ? i : i - new_layers);
    const auto setting = unknown_settings.lower_bound(start.line);
    const bool has_one = setting != unknown_settings.end() && setting->first <= end.line;
    descriptions.push_back(fmt::format(
        "{} '{}' (line {}{})", layer.type(), layer.name(), start.line + 1,
        has_one ? fmt::format(", with {} at line {}", setting->second, setting->first + 1) : ""));
  }
  return descriptions;
}

}  // namespace

Prototxt parse_prototxt(std::string_view text) {
  constexpr std::size_t largest = 16'000'000;
  if (text.size() > largest) throw BadInput("it is past the limit of 16 MB for a prototxt");
  protobuf::TextFormat::Parser parser;
  protobuf::TextFormat::ParseInfoTree places;
  parser.WriteLocationsTo(&places);
  Complaints error;
  parser.RecordErrorsTo(&error);
  parser.AllowUnknownField(true);
  parser.SetRecursionLimit(64);
  schema::Net net;
  if (!parser.ParseFromString(std::string(without_byte_order_mark(text)), &net)) {
    throw BadInput("it is not a whole Caffe prototxt: {}", error.text);
  }
  upgrade_old_layers(net);
  if (net.layer().empty()) throw BadInput("it has no layers: give the network's deploy prototxt");
  return {net, describe_layers(net, places, error.unknown_settings)};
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

StoredSizes scan_caffemodel(std::string_view bytes, std::int64_t& subnormals) {
  schema::Net net;
  if (std::ssize(bytes) > largest_message)
    throw BadInput("its caffemodel is past the limit of 2 GiB that one holds");
  if (!net.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) {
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

}  // namespace infermeter::caffe_format
