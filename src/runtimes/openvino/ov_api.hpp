#pragma once

#include <memory>
#include <string>

#include <openvino/c/openvino.h>

#include "runtimes/support.hpp"

// OpenVINO's C API is used, since its functions stay the same between releases, unlike the C++ API.
namespace infermeter::openvino {

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a function's name.
#define OPENVINO_FUNCTION(name) \
  decltype(&::ov_##name) name = library.function<decltype(::ov_##name)>("ov_" #name)
// NOLINTEND(bugprone-macro-parentheses)

struct Api {
  SharedLibrary library;

  OPENVINO_FUNCTION(get_last_err_msg);
  OPENVINO_FUNCTION(get_openvino_version);
  OPENVINO_FUNCTION(version_free);
  OPENVINO_FUNCTION(free);
  OPENVINO_FUNCTION(core_create);
  OPENVINO_FUNCTION(core_free);
  OPENVINO_FUNCTION(core_get_available_devices);
  OPENVINO_FUNCTION(available_devices_free);
  OPENVINO_FUNCTION(core_get_property);
  OPENVINO_FUNCTION(core_set_property);
  OPENVINO_FUNCTION(core_read_model);
  OPENVINO_FUNCTION(core_compile_model);
  OPENVINO_FUNCTION(core_read_model_from_memory_buffer);
  OPENVINO_FUNCTION(model_free);
  OPENVINO_FUNCTION(model_const_input_by_index);
  OPENVINO_FUNCTION(output_const_port_free);
  OPENVINO_FUNCTION(port_get_partial_shape);
  OPENVINO_FUNCTION(partial_shape_free);
  OPENVINO_FUNCTION(model_reshape_by_port_indexes);
  OPENVINO_FUNCTION(model_inputs_size);
  OPENVINO_FUNCTION(compiled_model_free);
  OPENVINO_FUNCTION(compiled_model_get_property);
  OPENVINO_FUNCTION(compiled_model_get_runtime_model);
  OPENVINO_FUNCTION(compiled_model_outputs_size);
  OPENVINO_FUNCTION(compiled_model_create_infer_request);
  OPENVINO_FUNCTION(infer_request_free);
  OPENVINO_FUNCTION(infer_request_infer);
  OPENVINO_FUNCTION(infer_request_get_profiling_info);
  OPENVINO_FUNCTION(profiling_info_list_free);
  OPENVINO_FUNCTION(infer_request_get_input_tensor_by_index);
  OPENVINO_FUNCTION(infer_request_get_output_tensor_by_index);
  OPENVINO_FUNCTION(infer_request_set_input_tensor_by_index);
  OPENVINO_FUNCTION(tensor_create);
  OPENVINO_FUNCTION(tensor_create_from_host_ptr);
  OPENVINO_FUNCTION(tensor_free);
  OPENVINO_FUNCTION(tensor_data);
  OPENVINO_FUNCTION(tensor_get_shape);
  OPENVINO_FUNCTION(tensor_set_shape);
  OPENVINO_FUNCTION(tensor_get_byte_size);
  OPENVINO_FUNCTION(tensor_get_element_type);
  OPENVINO_FUNCTION(shape_free);

  std::string build_number() const;  // It begins with the year.
  DType dtype_of(const ov_tensor_t* tensor) const;
  Shape shape_of(const ov_tensor_t* tensor) const;

  // A tensor of text holds an array of std::string.
  template <typename Element = char>
  Element* data_of(const ov_tensor_t* tensor) const {
    void* data = nullptr;
    check(tensor_data(tensor, &data));
    return static_cast<Element*>(data);
  }

  // Throws Failure, with the cause, unless the status is OK.
  void check(ov_status_e status) const;

  // Calls `create` with the place for the new object.
  template <typename T, typename Create>
  std::unique_ptr<T, void (*)(T*)> make(void (*destroy)(T*), Create create) const {
    T* object = nullptr;
    check(create(&object));
    return {object, destroy};
  }

  template <typename Get>
  auto tensor_at(Get get, const ov_infer_request_t* request, std::size_t index) const {
    return make(tensor_free, [&](ov_tensor_t** tensor) { return get(request, index, tensor); });
  }

  template <typename Get>
  std::string text(Get get) const {
    char* value = nullptr;
    check(get(&value));
    return std::unique_ptr<const char, void (*)(const char*)>(value, free).get();
  }
};

template <typename T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

}  // namespace infermeter::openvino
