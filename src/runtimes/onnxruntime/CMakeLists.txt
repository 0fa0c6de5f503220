set(headers ${INFERMETER_DEPS}/onnxruntime-cpp/include/onnxruntime/core/session)
infermeter_runtime_module(onnxruntime NEEDS ${headers})
configure_file(${PROJECT_SOURCE_DIR}/python/infermeter/ort_quantise.py
               ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/ort_quantise.py COPYONLY)
if(NOT TARGET onnxruntime)
  return()
endif()

# ONNX Runtime accepts any configuration key, so a mistyped one is found against its header.
file(STRINGS ${headers}/onnxruntime_session_options_config_keys.h lines REGEX "^[^/]*\"[a-z]+\\.")
string(REGEX MATCHALL "\"[a-z]+\\.[a-zA-Z0-9_.]+\"" keys "${lines}")
list(JOIN keys ",\n" keys)
file(CONFIGURE OUTPUT known_config_keys.inc CONTENT "${keys}\n")

target_include_directories(onnxruntime SYSTEM PRIVATE ${headers} ${CMAKE_CURRENT_BINARY_DIR})
target_compile_definitions(onnxruntime PRIVATE ORT_API_MANUAL_INIT)
