# What runs on a device. None of it links a database, a model reader or a report.
infermeter_library(base)
infermeter_library(stats base)
infermeter_library(record stats)
infermeter_library(runtimes base)
infermeter_library(sensors runtimes)
infermeter_library(worker runtimes sensors)
infermeter_library(measure record stats sensors worker)
infermeter_library(passes measure)
infermeter_library(remote passes)

target_include_directories(infermeter_base PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(infermeter_base PUBLIC infermeter_plumbing)

add_executable(infermeter-worker worker/main.cpp)
target_link_libraries(infermeter-worker PRIVATE infermeter_worker)
add_executable(infermeter-device remote/main.cpp)
target_link_libraries(infermeter-device PRIVATE infermeter_remote)
add_executable(infermeter cli/main.cpp)

# Slow to compile, and seldom changed.
set_source_files_properties(cli/command_line.cpp plan/plan_file.cpp PROPERTIES
                            SKIP_UNITY_BUILD_INCLUSION ON)

infermeter_generate(${INFERMETER_TOOLS}/flatc --cpp --scoped-enums --gen-object-api -o <FOLDER>
                    model/tflite/tflite.fbs FROM model/tflite/tflite.fbs GIVES tflite_generated.h)

include(host.cmake)

# One line for each runtime.
add_subdirectory(runtimes/executorch)
add_subdirectory(runtimes/litert)
add_subdirectory(runtimes/llama.cpp)
add_subdirectory(runtimes/onnxruntime)
add_subdirectory(runtimes/opencv)
add_subdirectory(runtimes/openvino)
add_subdirectory(runtimes/tvm)
