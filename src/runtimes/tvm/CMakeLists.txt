# The wheel of TVM lacks headers that its own include, so everything is reached through tvm-ffi.
set(headers ${INFERMETER_SITE_PACKAGES}/tvm_ffi/include)
infermeter_runtime_module(tvm NEEDS ${headers})
if(TARGET tvm)
  target_include_directories(tvm SYSTEM PRIVATE ${headers})
  foreach(script tvm_compile.py tvm_tune.py)
    configure_file(${PROJECT_SOURCE_DIR}/python/infermeter/${script}
                   ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/${script} COPYONLY)
  endforeach()
endif()
