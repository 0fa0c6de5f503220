# The generated readers of the Caffe and TensorFlow Lite formats. They are made when configuring,
# so that the linter finds them.
set(caffe ${CMAKE_CURRENT_SOURCE_DIR}/caffe/caffe.proto)
set(tflite ${CMAKE_CURRENT_SOURCE_DIR}/tflite/tflite.fbs)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${caffe} ${tflite})
set(fresh ${CMAKE_CURRENT_BINARY_DIR}/fresh)
set(generated ${CMAKE_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${fresh} ${generated})
execute_process(COMMAND ${Protobuf_PROTOC_EXECUTABLE} --cpp_out=${fresh} -Icaffe caffe/caffe.proto
                WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR} COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND ${FLATC} --cpp --scoped-enums --gen-object-api -o ${fresh} ${tflite}
                COMMAND_ERROR_IS_FATAL ANY)
foreach(name caffe.pb.cc caffe.pb.h tflite_generated.h)
  file(COPY_FILE ${fresh}/${name} ${generated}/${name} ONLY_IF_DIFFERENT)
endforeach()

file(GLOB format_sources CONFIGURE_DEPENDS */*.cpp)
target_sources(infermeter_model PRIVATE ${format_sources} ${generated}/caffe.pb.cc)
set_source_files_properties(${generated}/caffe.pb.cc TARGET_DIRECTORY infermeter_model
                            PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_include_directories(infermeter_model SYSTEM PUBLIC ${generated})
target_link_libraries(infermeter_model PUBLIC onnx PRIVATE Boost::headers pugixml ZLIB::ZLIB)
