#include "model/tensor_file.hpp"

#include <limits>

#include "base/elements.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "model/onnx/protos.hpp"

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

}  // namespace

Tensor read_tensor_file(const std::filesystem::path& path) {
  const MappedFile file(path);
  try {
    return file.bytes().starts_with("\x93NUMPY") ? parse_npy(file.bytes())
                                                 : parse_tensor_proto(file.bytes());
  } catch (const BadInput& error) {
    throw BadInput("cannot read {}: {}", path.string(), error.what());
  }
}

Tensor convert_elements(const Tensor& tensor, DType dtype) {
  const TensorSpec& from = tensor.spec;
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
