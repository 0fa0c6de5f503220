# ONNX's operator schemas and shape inference, from the C++ sources in its Python wheel.
# Debian's ONNX is too old for current opsets. tools/install builds this into .deps/onnx.
cmake_minimum_required(VERSION 3.25)
find_program(CMAKE_CXX_COMPILER_LAUNCHER ccache)
project(onnx VERSION ${ONNX_VERSION} LANGUAGES CXX)
find_package(Protobuf REQUIRED)

set(include ${CMAKE_BINARY_DIR}/include)
file(REMOVE_RECURSE ${include})
file(COPY ${ONNX_SOURCES} DESTINATION ${include} FILES_MATCHING PATTERN "*.h" PATTERN "*.proto"
     PATTERN backend EXCLUDE)
set(ONNX_VERSION_MAJOR ${PROJECT_VERSION_MAJOR})
set(ONNX_VERSION_MINOR ${PROJECT_VERSION_MINOR})
set(ONNX_VERSION_PATCH ${PROJECT_VERSION_PATCH})
configure_file(${ONNX_SOURCES}/common/version.h.in ${include}/onnx/common/version.h)

set(protos onnx/onnx-ml.proto onnx/onnx-operators-ml.proto onnx/onnx-data.proto)
execute_process(COMMAND ${Protobuf_PROTOC_EXECUTABLE} --cpp_out=. ${protos}
                WORKING_DIRECTORY ${include} COMMAND_ERROR_IS_FATAL ANY)

file(GLOB generated ${include}/onnx/*.pb.cc)
file(GLOB_RECURSE sources ${ONNX_SOURCES}/common/*.cc ${ONNX_SOURCES}/defs/*.cc
     ${ONNX_SOURCES}/inliner/*.cc ${ONNX_SOURCES}/shape_inference/*.cc
     ${ONNX_SOURCES}/version_converter/*.cc)
add_library(onnx STATIC ${generated} ${sources} ${ONNX_SOURCES}/checker.cc)
# The public library, which is a shared one, links this too.
set_target_properties(onnx PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_compile_features(onnx PRIVATE cxx_std_20)
target_include_directories(onnx PRIVATE ${include})
target_compile_definitions(onnx PRIVATE NDEBUG ONNX_ML=1 ONNX_NAMESPACE=onnx __ONNX_NO_DOC_STRINGS)
target_compile_options(onnx PRIVATE -O1 -w -ffunction-sections -fdata-sections)
