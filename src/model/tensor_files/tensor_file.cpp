#include "model/tensor_files/tensor_file.hpp"

#include <algorithm>
#include <limits>

#include <onnx/onnx_pb.h>

#include <onnx/onnx-data.pb.h>

#include "base/error.hpp"
#include "base/system/files.hpp"
#include "base/tensors/elements.hpp"
#include "model/onnx/protos.hpp"
#include "model/tensor_files/npy.hpp"

namespace infermeter {
namespace {

Tensor parse_tensor_proto(std::string_view bytes) {
  if (bytes.empty()) throw BadInput("it is empty");
  if (bytes.starts_with("PK"))
    throw BadInput("it is an archive: save the one array with numpy.save");
  if (bytes.starts_with("version https://git-lfs")) {
    throw BadInput("it is a Git LFS pointer: run `git lfs pull`");
  }
  onnx::TensorProto proto;
  const bool parsed = bytes.size() <= std::numeric_limits<int>::max() &&
                      proto.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()));
  const std::optional<Tensor> tensor = parsed ? onnx_format::tensor_from(proto) : std::nullopt;
  if (!tensor) throw BadInput("it is neither a .npy array nor a whole ONNX tensor (.pb)");
  return *tensor;
}

std::optional<Tensor> parse_sequence_proto(std::string_view bytes) {
  onnx::SequenceProto proto;
  if (bytes.size() > std::numeric_limits<int>::max() ||
      !proto.ParseFromArray(bytes.data(), static_cast<int>(bytes.size())) ||
      proto.elem_type() != onnx::SequenceProto::TENSOR || proto.tensor_values_size() == 0)
    return std::nullopt;
  Tensor whole{{"", dtype_numbered(proto.tensor_values(0).data_type())}};
  std::vector<Shape>& shapes = whole.spec.sequence.emplace();
  std::string values;
  std::int64_t count = 0;
  for (const onnx::TensorProto& each : proto.tensor_values()) {
    const std::optional<Tensor> tensor = onnx_format::tensor_from(each);
    if (!tensor || tensor->spec.dtype != whole.spec.dtype) return std::nullopt;
    shapes.push_back(tensor->spec.shape);
    count += element_count(tensor->spec.shape);
    values += tensor->bytes.view();
    whole.strings.insert(whole.strings.end(), tensor->strings.begin(), tensor->strings.end());
  }
  const bool stacks = std::ranges::count(shapes, shapes[0]) == std::ssize(shapes);
  whole.spec.shape = {stacks ? std::ssize(shapes) : count};
  if (stacks) whole.spec.shape.insert(whole.spec.shape.end(), shapes[0].begin(), shapes[0].end());
  whole.bytes = Blob(std::move(values));
  return whole;
}

// Each byte holds one element in its low bits, and a model's tensor packs them.
Tensor from_unnamed_bytes(const Tensor& tensor, DType dtype) {
  const int bits = bits_per_element(dtype);
  if (element_kind(dtype) != ElementKind::opaque || bits == 0 || 8 % bits != 0) {
    throw BadInput("the file does not say what type its bytes have, so they cannot become {}",
                   dtype_name(dtype));
  }
  const std::string_view elements = tensor.bytes.view();
  std::string bytes(byte_size(dtype, tensor.spec.shape), '\0');
  for (std::size_t i = 0; i < elements.size(); ++i) {
    const unsigned element = static_cast<unsigned char>(elements[i]) & ((1U << bits) - 1);
    char& byte = bytes[i * bits / 8];
    byte = static_cast<char>(static_cast<unsigned char>(byte) | element << (i * bits % 8));
  }
  return {{tensor.spec.name, dtype, tensor.spec.shape}, Blob(std::move(bytes))};
}

}  // namespace

Tensor read_sequence_file(const std::filesystem::path& path) {
  const std::optional<Tensor> sequence = parse_sequence_proto(MappedFile(path).bytes());
  return sequence ? *sequence : read_tensor_file(path);
}

Tensor read_tensor_file(const std::filesystem::path& path) {
  const MappedFile file(path);
  const auto parse = file.bytes().starts_with(npy_magic) ? parse_npy : parse_tensor_proto;
  return naming("cannot read " + path.string(), [&] { return parse(file.bytes()); });
}

Tensor convert_elements(const Tensor& tensor, DType dtype) {
  const TensorSpec& from = tensor.spec;
  if (from.dtype == DType::unknown) return from_unnamed_bytes(tensor, dtype);
  if (from.dtype == dtype) return tensor;
  // NumPy has no bfloat16, so such values are saved as their bits.
  if (from.dtype == DType::uint16 && dtype == DType::bfloat16)
    return {{from.name, dtype, from.shape}, tensor.bytes};
  if (!is_numeric(from.dtype) || !is_numeric(dtype)) {
    throw BadInput("{} values cannot become {}", dtype_name(from.dtype), dtype_name(dtype));
  }
  return map_elements(tensor, dtype, [&](Number value) {
    if (can_hold(dtype, value)) return value;
    throw BadInput("the {} value {} does not fit {}", dtype_name(from.dtype),
                   static_cast<double>(value), dtype_name(dtype));
  });
}

}  // namespace infermeter
