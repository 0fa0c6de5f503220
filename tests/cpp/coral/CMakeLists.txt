# Stand-ins for libedgetpu, and for libpcap's live capture of its traffic.
add_library(edgetpu SHARED stand_in_edgetpu.cpp)
target_link_libraries(edgetpu PRIVATE infermeter_runtimes)
set_target_properties(edgetpu PROPERTIES SOVERSION 1
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/coral)
add_library(usbmon MODULE stand_in_usbmon.cpp)
target_link_libraries(usbmon PRIVATE infermeter_plumbing
                      /usr/lib/${CMAKE_SYSTEM_PROCESSOR}-linux-gnu/libpcap.so.0.8)
