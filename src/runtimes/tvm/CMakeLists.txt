# The wheel of TVM lacks headers that its own include, so everything is reached through tvm-ffi.
set(headers ${INFERMETER_SITE_PACKAGES}/tvm_ffi/include)
infermeter_runtime_module(tvm NEEDS ${headers})
if(TARGET tvm)
  target_include_directories(tvm SYSTEM PRIVATE ${headers})
  configure_file(${PROJECT_SOURCE_DIR}/python/infermeter/tvm_compile.py
                 ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/tvm_compile.py COPYONLY)
endif()
