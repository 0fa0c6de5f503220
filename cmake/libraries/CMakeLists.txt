# The libraries that are linked statically, from the sources that tools/install has unpacked. Their
# flags are the same in every preset, so that ccache compiles them once for each architecture.
set(sources ${INFERMETER_DEPS}/sources)
set(CMAKE_C_FLAGS_RELEASE "-O1 -DNDEBUG")
set(CMAKE_CXX_FLAGS_RELEASE "-O1 -DNDEBUG")
set(CMAKE_EXPORT_COMPILE_COMMANDS OFF)
set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_BASEDIR=${CMAKE_BINARY_DIR} ${CMAKE_CXX_COMPILER_LAUNCHER})
add_compile_options(-w -ffunction-sections -fdata-sections)
include_directories(SYSTEM ${INFERMETER_DEBIAN}/include)

# A library of the FILES in FOLDER, which are patterns, apart from those that match EXCEPT. UNITS is
# how many of them are compiled together, and those in ALONE clash with the others' local names.
function(library name)
  cmake_parse_arguments(PARSE_ARGV 1 given "" "FOLDER;EXCEPT;UNITS" "FILES;HEADERS;ALONE")
  foreach(list FILES HEADERS ALONE)
    list(TRANSFORM given_${list} PREPEND ${sources}/${given_FOLDER}/)
  endforeach()
  file(GLOB files ${given_FILES})
  if(given_EXCEPT)
    list(FILTER files EXCLUDE REGEX "(${given_EXCEPT})[^/]*$")
  endif()
  add_library(${name} STATIC ${files})
  target_include_directories(${name} SYSTEM PUBLIC ${given_HEADERS})
  if(given_UNITS)
    set_target_properties(${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE ${given_UNITS})
  endif()
  if(given_ALONE)
    file(GLOB alone ${given_ALONE})
    set_source_files_properties(${alone} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  endif()
endfunction()

library(fmt FOLDER fmtlib FILES src/format.cc HEADERS include)
library(csv FOLDER libcsv FILES libcsv.c HEADERS .)
library(pugixml FOLDER pugixml FILES src/pugixml.cpp HEADERS src)

library(zlib FOLDER zlib FILES *.c contrib/minizip/ioapi.c contrib/minizip/*zip.c EXCEPT /minizip
        HEADERS . contrib)
target_compile_definitions(zlib PRIVATE NOCRYPT HAVE_UNISTD_H)

library(xlsxwriter FOLDER libxlsxwriter FILES src/*.c HEADERS include)
target_compile_definitions(xlsxwriter PUBLIC USE_SYSTEM_MINIZIP USE_STANDARD_TMPFILE USE_NO_MD5)
target_link_libraries(xlsxwriter PUBLIC zlib)

library(sqlite FOLDER sqlitecpp FILES src/*.cpp HEADERS include UNITS 20)
target_link_libraries(sqlite PUBLIC
                      ${INFERMETER_DEBIAN}/lib/${CMAKE_SYSTEM_PROCESSOR}-linux-gnu/libsqlite3.a)

library(protobuf FOLDER protobuf/src/google/protobuf FILES *.cc io/*.cc stubs/*.cc HEADERS ../..
        EXCEPT "test|gzip|_benchmark|[^r]\\.pb|io_win32|service|printer" UNITS 20
        ALONE extension_set.cc generated_message_reflection.cc)
set_target_properties(protobuf PROPERTIES UNITY_BUILD_CODE_AFTER_INCLUDE
                      "#ifdef PROTOBUF_NAMESPACE\n#include <google/protobuf/port_undef.inc>\n#endif")

library(onnx FOLDER onnx/onnx FILES *.pb.cc checker.cc common/*.cc defs/*.cc defs/*/*.cc inliner/*.cc
        shape_inference/*.cc version_converter/*.cc HEADERS .. UNITS 20
        ALONE defs/schema.cc defs/tensor_*util.cc)
block()
  file(READ ${sources}/onnx/VERSION ONNX_VERSION)
  string(REPLACE . ";" parts ${ONNX_VERSION})
  list(POP_FRONT parts ONNX_VERSION_MAJOR ONNX_VERSION_MINOR ONNX_VERSION_PATCH)
  configure_file(${sources}/onnx/onnx/common/version.h.in ${sources}/onnx/onnx/common/version.h)
endblock()
target_compile_definitions(onnx PUBLIC ONNX_ML=1 ONNX_NAMESPACE=onnx PRIVATE __ONNX_NO_DOC_STRINGS)
# Most of it describes operators once, and takes minutes to optimise any further.
target_compile_options(onnx PRIVATE -Og)
target_link_libraries(onnx PUBLIC protobuf)

if(INFERMETER_TESTS)
  library(gmock FOLDER googletest FILES google*/src/*-all.cc googletest/src/gtest_main.cc
          HEADERS googletest googletest/include googlemock googlemock/include)
  target_compile_options(gmock PRIVATE -O0)
endif()
