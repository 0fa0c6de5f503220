# The module is for the system's OpenCV, and shares its Protobuf, which must be of our release. It
# names neither library, since they are loaded before it.
set(headers /usr/include/opencv4)
set(multiarch ${CMAKE_SYSTEM_PROCESSOR}-linux-gnu)
infermeter_runtime_module(opencv NEEDS ${headers}/opencv2/dnn.hpp /usr/lib/${multiarch}/libprotobuf.so.32)
if(TARGET opencv)
  target_include_directories(opencv SYSTEM PRIVATE ${headers}
                             $<TARGET_PROPERTY:protobuf,INTERFACE_INCLUDE_DIRECTORIES>)
endif()
