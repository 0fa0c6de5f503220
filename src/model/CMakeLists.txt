infermeter_generate(${INFERMETER_TOOLS}/protoc --cpp_out=<FOLDER> -Icaffe caffe/caffe.proto
                    FROM caffe/caffe.proto GIVES caffe.pb.cc caffe.pb.h)
infermeter_generate(${INFERMETER_TOOLS}/flatc --cpp --scoped-enums -o <FOLDER> ort/ort.fbs
                    FROM ort/ort.fbs GIVES ort_generated.h)
infermeter_generate(${INFERMETER_TOOLS}/flatc --cpp --scoped-enums -o <FOLDER> pte/pte.fbs
                    FROM pte/pte.fbs GIVES pte_generated.h)

set(generated ${CMAKE_BINARY_DIR}/generated)
target_sources(infermeter_model PRIVATE ${generated}/caffe.pb.cc)
set_source_files_properties(${generated}/caffe.pb.cc TARGET_DIRECTORY infermeter_model
                            PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_include_directories(infermeter_model SYSTEM PUBLIC ${generated})
target_link_libraries(infermeter_model PUBLIC onnx PRIVATE pugixml zlib)
