# A backend and a clock that follow a script. The benchmarks' simulation uses them too.
add_library(scripted STATIC scripted/gate_trials.cpp scripted/scripted_bench.cpp
                            scripted/scripted_meter.cpp)
target_include_directories(scripted PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(scripted PUBLIC infermeter_analysis)

file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
add_executable(unit_tests add_one_models.cpp ${sources})
# Tests run briefly and compile slowly.
target_compile_options(unit_tests PRIVATE -O0)
target_link_libraries(unit_tests PRIVATE scripted infermeter_engine infermeter_report gmock
                      ${INFERMETER_DEBIAN}/lib/${CMAKE_SYSTEM_PROCESSOR}-linux-gnu/librapidcheck.a)
target_compile_definitions(unit_tests PRIVATE INFERMETER_GOLDEN="${PROJECT_SOURCE_DIR}/tests/golden/")
foreach(batch 1 5)
  configure_file(add_one.pte.json add_one_${batch}.json @ONLY)
  execute_process(COMMAND ${INFERMETER_TOOLS}/flatc --no-warnings -b
                          ${INFERMETER_SITE_PACKAGES}/executorch/schema/program.fbs add_one_${batch}.json
                  WORKING_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR} COMMAND_ERROR_IS_FATAL ANY)
endforeach()
target_compile_definitions(unit_tests PRIVATE INFERMETER_TEST_FILES="${CMAKE_CURRENT_BINARY_DIR}/")
get_property(modules GLOBAL PROPERTY INFERMETER_MODULES)
add_dependencies(unit_tests infermeter-device infermeter-worker ${modules})
set(expected executorch=cpu litert=cpu litert=gpu llama.cpp=cpu onnxruntime=cpu onnxruntime=webgpu
             opencv=cpu opencv=opencl openvino=cpu tvm=cpu)
if(NOT TARGET opencv)
  list(FILTER expected EXCLUDE REGEX "^opencv=")
endif()
foreach(name IN LISTS INFERMETER_WITHOUT)
  list(FILTER expected EXCLUDE REGEX "^${name}=")
endforeach()
list(JOIN expected " " expected)
file(GLOB lavapipe ${INFERMETER_DEPS}/mesa-lavapipe/share/vulkan/icd.d/*.json)
set(environment RC_PARAMS=seed=1 "INFERMETER_EXPECTED=${expected}" VK_ICD_FILENAMES=${lavapipe}
                INFERMETER_CACHE=${PROJECT_SOURCE_DIR}/build/test-cache GTEST_TOTAL_SHARDS=4)
if(INFERMETER_SANITIZE)
  # Otherwise OpenVINO's threading library loads its parts in a way that ASan refuses.
  list(APPEND environment TBB_ENABLE_SANITIZERS=1)
endif()
foreach(shard RANGE 3)
  add_test(NAME unit_tests_${shard} COMMAND unit_tests --gtest_brief=1)
  set_property(TEST unit_tests_${shard} PROPERTY ENVIRONMENT ${environment} GTEST_SHARD_INDEX=${shard})
endforeach()

# A runtime that crashes, hangs or lies on request, for the tests of the whole program.
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/test-modules)
add_subdirectory(unruly)
add_subdirectory(coral)
add_library(jumping-clock MODULE jumping_clock.cpp)
add_library(nvidia-ml SHARED stand_in_nvml.cpp)
set_target_properties(nvidia-ml PROPERTIES SOVERSION 1)

# Beside bin/, from where it finds the worker and the modules as the command does.
set_target_properties(unit_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tests)
