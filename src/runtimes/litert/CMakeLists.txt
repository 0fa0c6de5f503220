# No package has LiteRT's headers, so litert_api.hpp declares what is used.
infermeter_runtime_module(litert)
if(TARGET litert)
  target_include_directories(litert SYSTEM PRIVATE ${CMAKE_BINARY_DIR}/generated)
endif()
