add_executable(bare_loop bare_loop.cpp)
target_include_directories(bare_loop SYSTEM PRIVATE
                           ${INFERMETER_DEPS}/onnxruntime-cpp/include/onnxruntime/core/session)
target_compile_definitions(bare_loop PRIVATE ORT_API_MANUAL_INIT)
target_link_libraries(bare_loop PRIVATE ${CMAKE_DL_LIBS})

add_executable(simulate simulate.cpp)
target_link_libraries(simulate PRIVATE scripted)

add_executable(gates gates.cpp)
target_link_libraries(gates PRIVATE scripted)

add_executable(sampler_effect sampler_effect.cpp)
target_link_libraries(sampler_effect PRIVATE infermeter_measure infermeter_prepare)

set_target_properties(bare_loop gates simulate sampler_effect PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bench)
