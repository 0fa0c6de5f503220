#include "runtimes/openvino/ov_api.hpp"

namespace infermeter::openvino {

std::string Api::build_number() const {
  ov_version_t version{};
  check(get_openvino_version(&version));
  std::string build = version.buildNumber;
  version_free(&version);
  return build;
}

Shape Api::shape_of(const ov_tensor_t* tensor) const {
  ov_shape_t shape{};
  const ov_status_e status = tensor_get_shape(tensor, &shape);
  if (status == INVALID_C_PARAM) return {};  // OpenVINO answers so for a scalar.
  check(status);
  Shape sizes(shape.dims, shape.dims + shape.rank);
  shape_free(&shape);
  return sizes;
}

DType Api::dtype_of(const ov_tensor_t* tensor) const {
  static const std::map<ov_element_type_e, DType> types{
      {BOOLEAN, DType::boolean}, {BF16, DType::bfloat16}, {F16, DType::float16},
      {F32, DType::float32},     {F64, DType::float64},   {I8, DType::int8},
      {I16, DType::int16},       {I32, DType::int32},     {I64, DType::int64},
      {U8, DType::uint8},        {U16, DType::uint16},    {U32, DType::uint32},
      {U64, DType::uint64},      {STRING, DType::string}};
  // Older releases number the types from one higher, so that our F64 is their F32.
  static const int shift = [&] {
    std::int64_t one = 1;
    const auto probe = make(tensor_free, [&](ov_tensor_t** made) {
      return tensor_create(F64, {1, &one}, made);
    });
    std::size_t size = 0;
    check(tensor_get_byte_size(probe.get(), &size));
    return size == sizeof(double) ? 0 : 1;
  }();
  ov_element_type_e type{};
  check(tensor_get_element_type(tensor, &type));
  const auto known = types.find(static_cast<ov_element_type_e>(std::max(type - shift, 0)));
  return known == types.end() ? DType::unknown : known->second;
}

void Api::check(ov_status_e status) const {
  if (status == OK) return;
  const char* message = get_last_err_msg();
  const std::string text =
      message == nullptr ? fmt::format("status {}", static_cast<int>(status)) : message;
  // The name of an operator may come after pages of other text.
  const std::size_t missing = text.find("-- No conversion rule found");
  throw Failure(
      "{}",
      rewritten(text.substr(missing == std::string::npos ? 0 : missing),
                {{R"(^-- No conversion rule found for operations: (.*?)( --.*| To facilitate.*|$))",
                  "it has no operator $1"},
                 {R"(^.*No translator found for (\S+) node.*)", "it has no operator $1"},
                 {R"(Exception from \S+:\d+: ?)", ""},
                 {R"(Check '.*?' failed at \S+:\d+: ?)", ""},
                 {R"(FrontEnd API failed with \w+: ?)", ""},
                 {R"(std::bad_alloc)", "out of memory"}})
          .substr(0, 500));
}

}  // namespace infermeter::openvino
