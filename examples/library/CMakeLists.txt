cmake_minimum_required(VERSION 3.16)
project(pick_threads CXX)

find_package(infermeter REQUIRED)
add_executable(pick_threads pick_threads.cpp)
target_link_libraries(pick_threads PRIVATE infermeter::infermeter)
