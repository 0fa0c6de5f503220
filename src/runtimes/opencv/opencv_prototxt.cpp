#include "runtimes/opencv/opencv_prototxt.hpp"

#include <set>

#include <google/protobuf/descriptor.h>
#include <opencv2/dnn.hpp>

#include "runtimes/opencv/opencv_text_format.hpp"
#include "runtimes/support.hpp"

namespace infermeter::opencv {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::FieldDescriptor;

// A layer of this type carries its real one, and its settings, in Caffe's fields for Python layers.
constexpr const char* fork_type = "InfermeterFork";

cv::Ptr<cv::dnn::Layer> create_fork_layer(cv::dnn::LayerParams& params) try {
  std::map<std::string, std::vector<std::string>> settings;
  for (const TextField& field : parse_fields(params.get<std::string>("param_str"))) {
    const bool is_switch = field.literal == "true" || field.literal == "false";
    settings[field.name].push_back(is_switch ? std::to_string(field.literal == "true" ? 1 : 0)
                                             : field.value);
  }
  for (const auto& [key, values] : settings)
    params.set(key,
               cv::dnn::DictValue::arrayString(values.begin(), static_cast<int>(values.size())));
  params.type = params.get<std::string>("module");
  return cv::dnn::LayerFactory::createLayerInstance(params.type, params);
} catch (const cv::Exception& error) {
  throw Refusal("OpenCV cannot make {}: {}", params.get<std::string>("layer"), one_line(error.err));
}

// OpenCV's importer turns these into other layers, and reads only their standard settings.
bool is_translated(const std::string& type) {
  return has({"Axpy", "BatchNorm", "Convolution", "ConvolutionDepthwise", "Input"}, type);
}

std::string describe(const TextField& layer) {
  return fmt::format("{} '{}' (line {})", layer.value_of("type"), layer.value_of("name"),
                     layer.line);
}

std::string describe(const TextField& layer, const TextField& field) {
  return fmt::format("{} at line {}, in {}", field.name, field.line, describe(layer));
}

bool is_known(const TextField& field, const Descriptor& schema) {
  const FieldDescriptor* known = schema.FindFieldByName(field.name);
  return known != nullptr && (known->enum_type() == nullptr || parse_integer(field.value) ||
                              known->enum_type()->FindValueByName(field.value) != nullptr);
}

// Drops the fields that the schema lacks. `layer` is set within a layer's settings, where such a
// field may change what the layer computes.
void keep_known(std::vector<TextField>& fields, const Descriptor& schema, const TextField* layer) {
  std::erase_if(fields, [&](const TextField& field) {
    if (is_known(field, schema)) return false;
    const bool is_harmless = field.name == "engine" || field.name.starts_with("cudnn") ||
                             field.name.ends_with("filler") ||
                             (field.name == "round_mode" && field.value == "CEIL");
    if (layer != nullptr && !is_harmless)
      throw Refusal("OpenCV would ignore {}", describe(*layer, field));
    return true;
  });
  for (TextField& field : fields) {
    const Descriptor* inner = schema.FindFieldByName(field.name)->message_type();
    if (inner != nullptr) keep_known(field.fields, *inner, nullptr);
  }
}

void set_type(TextField& layer, const std::string& type) {
  *std::ranges::find(layer.fields, "type", &TextField::name) = TextField::of_text("type", type);
}

// Moves the settings that OpenCV's schema lacks to where `create_fork_layer` finds them.
void carry_fork_settings(TextField& layer, const std::vector<TextField>& unknown) {
  std::string type = layer.value_of("type");
  std::vector<TextField> settings;
  for (const TextField& group : unknown)
    std::ranges::copy_if(group.fields, std::back_inserter(settings),
                         [](const TextField& field) { return !field.literal.empty(); });
  for (TextField& setting : settings) {
    const bool crops = setting.name == "pad_beg" || setting.name == "pad_end";
    if (type == "Interp" && ((crops && setting.value != "0") ||
                             (setting.name == "shrink_factor" && setting.value != "1")))
      throw Refusal("OpenCV would ignore {}", describe(layer, setting));
    // OpenCV's importer makes a Resize of this layer, from settings that it cannot parse here.
    if (type == "Resample" && setting.name == "factor") setting.name = "zoom_factor";
    if (type == "Resample" && setting.name == "type")
      setting = TextField::of_text(
          "interpolation", setting.value == "LINEAR" ? "bilinear" : lower_case(setting.value));
  }
  if (type == "Resample") type = "Resize";
  const std::string place = describe(layer, unknown.front());
  if (!cv::dnn::LayerFactory::isLayerRegistered(type))
    throw Refusal("OpenCV has no operator {}, and cannot read {}", type, place);
  set_type(layer, fork_type);
  layer.fields.push_back({.name = "python_param",
                          .fields = {TextField::of_text("module", type),
                                     TextField::of_text("layer", "the layer with " + place),
                                     TextField::of_text("param_str", print_fields(settings))}});
}

void adapt_settings(TextField& layer, const Descriptor& schema) {
  const std::string type = layer.value_of("type");
  const bool is_old = layer.name == "layers";
  const TextField original = layer;
  std::vector<TextField> unknown;
  for (TextField& field : layer.fields) {
    if (field.name == "type" && !is_known(field, schema))
      throw Refusal("OpenCV has no operator {}: see {}", type, describe(layer, field));
    if (!field.name.ends_with("_param")) continue;
    const FieldDescriptor* known = schema.FindFieldByName(field.name);
    if (known == nullptr) unknown.push_back(field);
    if (known != nullptr && known->message_type() != nullptr)
      keep_known(field.fields, *known->message_type(), &original);
  }
  keep_known(layer.fields, schema, nullptr);
  if (is_old || is_translated(type) || type.empty()) return;
  if (!unknown.empty()) return carry_fork_settings(layer, unknown);
  if (!cv::dnn::LayerFactory::isLayerRegistered(type))
    throw Refusal("OpenCV has no operator {}: see {}", type, describe(layer));
}

// Caffe lets one shape serve all the blobs of an Input layer, and OpenCV does not.
void repeat_input_shape(TextField& layer) {
  const auto settings = std::ranges::find(layer.fields, "input_param", &TextField::name);
  if (settings == layer.fields.end() || settings->fields.size() != 1) return;
  const TextField shape = settings->fields.front();
  settings->fields.assign(std::ranges::count(layer.fields, "top", &TextField::name), shape);
}

// Gives every blob a name of its own, which for a convolution is the layer's.
class BlobNamer {
 public:
  explicit BlobNamer(std::set<std::string> inputs) : inputs_(std::move(inputs)) {}

  // The result is OpenCV's name for the layer.
  std::string rename(TextField& layer) {
    std::string name = layer.value_of("name");
    if (const int earlier = repeats_[name]++; earlier > 0) name += fmt::format("_{}", earlier);
    if (layer.value_of("type") == "Input") return name;
    const bool convolves = lower_case(layer.value_of("type")) == "convolution";
    while (convolves && inputs_.contains(name)) name += '_';
    for (TextField& field : layer.fields) {
      if (field.name == "bottom" && current_.contains(field.value))
        field = TextField::of_text("bottom", current_[field.value]);
    }
    int tops = 0;
    for (TextField& field : layer.fields) {
      if (field.name != "top") continue;
      const std::string numbered = tops++ == 0 ? name : fmt::format("{}.{}", name, tops - 1);
      const std::string blob = current_[field.value] = convolves ? numbered : numbered + " (blob)";
      field = TextField::of_text("top", blob);
    }
    return name;
  }

 private:
  std::set<std::string> inputs_;
  std::map<std::string, int> repeats_;
  std::map<std::string, std::string> current_;  // This maps each blob to its new name.
};

std::set<std::string> input_names(const std::vector<TextField>& net) {
  std::set<std::string> names;
  for (const TextField& field : net) {
    if (field.name == "input") names.insert(field.value);
    if (field.value_of("type") != "Input") continue;
    for (const TextField& inner : field.fields) {
      if (inner.name == "top") names.insert(inner.value);
    }
  }
  return names;
}

}  // namespace

Prototxt adapt_prototxt(std::string_view text) {
  if (!cv::dnn::LayerFactory::isLayerRegistered(fork_type))
    cv::dnn::LayerFactory::registerLayer(fork_type, create_fork_layer);
  // The schema is absent if OpenCV has its own protobuf, which passes a fork's fields on.
  const Descriptor* schema =
      google::protobuf::DescriptorPool::generated_pool()->FindMessageTypeByName(
          "opencv_caffe.NetParameter");
  std::vector<TextField> net = parse_fields(without_byte_order_mark(text));
  BlobNamer namer(input_names(net));
  Prototxt adapted;
  for (TextField& layer : net) {
    if (layer.name != "layer" && layer.name != "layers") continue;
    repeat_input_shape(layer);
    adapted.layer_names[layer.value_of("name")] = namer.rename(layer);
    if (schema != nullptr)
      adapt_settings(layer, *schema->FindFieldByName(layer.name)->message_type());
  }
  if (schema != nullptr) keep_known(net, *schema, nullptr);
  adapted.text = print_fields(net);
  return adapted;
}

}  // namespace infermeter::opencv
