#include "model/onnx/weights.hpp"

#include <algorithm>
#include <functional>
#include <limits>

#include <fmt/format.h>

#include "base/error.hpp"
#include "base/tensors/elements.hpp"
#include "base/text.hpp"
#include "model/formats.hpp"

namespace infermeter::onnx_format {
namespace {

namespace fs = std::filesystem;
using Nodes = google::protobuf::RepeatedPtrField<onnx::NodeProto>;

using Visit = std::function<void(onnx::TensorProto&)>;

void for_each_tensor(Nodes& nodes, const Visit& visit);

void for_each_tensor(onnx::GraphProto& graph, const Visit& visit) {
  for (onnx::TensorProto& tensor : *graph.mutable_initializer()) visit(tensor);
  for (onnx::SparseTensorProto& sparse : *graph.mutable_sparse_initializer()) {
    visit(*sparse.mutable_values());
    visit(*sparse.mutable_indices());
  }
  for_each_tensor(*graph.mutable_node(), visit);
}

void for_each_tensor(Nodes& nodes, const Visit& visit) {
  for (onnx::NodeProto& node : nodes) {
    for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
      if (attribute.has_t()) visit(*attribute.mutable_t());
      if (attribute.has_g()) for_each_tensor(*attribute.mutable_g(), visit);
      for (onnx::TensorProto& tensor : *attribute.mutable_tensors()) visit(tensor);
      for (onnx::GraphProto& graph : *attribute.mutable_graphs()) for_each_tensor(graph, visit);
    }
  }
}

void for_each_tensor(onnx::ModelProto& model, const Visit& visit) {
  for_each_tensor(*model.mutable_graph(), visit);
  for (onnx::FunctionProto& function : *model.mutable_functions())
    for_each_tensor(*function.mutable_node(), visit);
}

class Scanner {
 public:
  Scanner(WeightScan& result, fs::path folder, std::int64_t largest_kept)
      : result_(result), folder_(std::move(folder)), largest_kept_(largest_kept) {}

  void scan(onnx::TensorProto& proto) {
    const TensorSpec spec = spec_from(proto);
    if (spec.dtype == DType::unknown) return;  // The runtime judges a type newer than this reader.
    if (std::ranges::any_of(spec.shape, [](std::int64_t size) { return size < 0; })) {
      throw BadInput("it is damaged: tensor '{}' has a negative size", spec.name);
    }
    const bool external = proto.data_location() == onnx::TensorProto::EXTERNAL;
    std::string_view bytes = external ? external_bytes(proto, spec) : proto.raw_data();
    std::optional<Tensor> unpacked;
    if (!external && std::ssize(bytes) != byte_size(spec.dtype, spec.shape)) {
      unpacked = tensor_from(proto);
      if (!unpacked) {
        throw BadInput("it is damaged: the data of tensor '{}' does not fit its shape, {}",
                       spec.name, format_shape(spec.shape));
      }
      bytes = unpacked->bytes.view();
    }
    result_.subnormals += count_subnormals(spec.dtype, bytes);
    // Inlining copies a function's tensors, and several tensors may be the same external bytes.
    const std::string mark =
        external ? fmt::format("{} bytes at {}", bytes.size(), fmt::ptr(bytes.data()))
                 : fmt::format("tensor {}", ++tensors_);
    if (element_count(spec.shape) > largest_kept_) {
      proto = proto_from({spec});
    } else if (external) {
      proto = proto_from({spec, Blob(std::string(bytes))});
    }
    if (largest_kept_ == small_tensor_elements) proto.set_doc_string(mark);
  }

 private:
  std::string_view external_bytes(const onnx::TensorProto& proto, const TensorSpec& spec) {
    std::map<std::string, std::string> entries;
    for (const auto& entry : proto.external_data()) entries[entry.key()] = entry.value();
    const std::string location = entries["location"];
    const std::int64_t needed = byte_size(spec.dtype, spec.shape);
    const auto number = [&](const std::string& key, std::int64_t fallback) {
      return entries.contains(key) ? parse_integer(entries[key]).value_or(-1) : fallback;
    };
    const std::int64_t offset = number("offset", 0);
    const std::int64_t length = number("length", needed);
    if (offset < 0 || (length != needed && length != 0)) {
      throw BadInput("it is damaged: the external data of tensor '{}' does not fit its shape, {}",
                     spec.name, format_shape(spec.shape));
    }
    const std::string_view file = open(location).bytes();
    if (saturating_sum(offset, needed) > std::ssize(file)) {
      throw BadInput(
          "its external data file {} is too short: it has {} bytes, and tensor '{}' needs {}",
          location, file.size(), spec.name, saturating_sum(offset, needed));
    }
    return file.substr(offset, needed);
  }

  const MappedFile& open(const std::string& location) {
    auto& files = result_.external_files;
    if (const auto known = files.find(location); known != files.end()) return known->second;
    const fs::path relative = fs::path(location).lexically_normal();
    if (relative.empty() || relative.is_absolute() || *relative.begin() == "..") {
      throw BadInput("its external data '{}' is not inside the model's folder, as ONNX requires",
                     location);
    }
    const fs::path path = folder_ / relative;
    if (!fs::exists(path)) throw BadInput("its external data file {} is missing", path.string());
    const MappedFile& file = files.try_emplace(location, path).first->second;
    if (file.bytes().starts_with("version https://git-lfs")) {
      throw BadInput("its external data file {} is a Git LFS pointer: run `git lfs pull`",
                     location);
    }
    return file;
  }

  WeightScan& result_;
  fs::path folder_;
  std::int64_t largest_kept_;
  std::int64_t tensors_ = 0;
};

WeightScan scan(onnx::ModelProto& model, const fs::path& folder, std::int64_t largest_kept) {
  WeightScan result;
  Scanner scanner(result, folder, largest_kept);
  for_each_tensor(model, [&](onnx::TensorProto& tensor) { scanner.scan(tensor); });
  return result;
}

}  // namespace

Row external_locations(std::string_view bytes) {
  Row locations;
  onnx::ModelProto model;
  if (bytes.size() > std::numeric_limits<int>::max() ||
      !model.ParseFromArray(bytes.data(), static_cast<int>(bytes.size())))
    return locations;
  for_each_tensor(model, [&](const onnx::TensorProto& tensor) {
    for (const auto& entry : tensor.external_data()) {
      if (entry.key() == "location" && !has(locations, entry.value()))
        locations.push_back(entry.value());
    }
  });
  return locations;
}

WeightScan scan_and_drop_weights(onnx::ModelProto& model, const fs::path& folder) {
  return scan(model, folder, small_tensor_elements);
}

void inline_external_data(onnx::ModelProto& model, const fs::path& folder) {
  scan(model, folder, std::numeric_limits<std::int64_t>::max());
}

}  // namespace infermeter::onnx_format
