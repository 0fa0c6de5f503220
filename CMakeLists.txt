cmake_minimum_required(VERSION 3.25)
set(CMAKE_TOOLCHAIN_FILE ${CMAKE_CURRENT_LIST_DIR}/cmake/toolchain.cmake CACHE FILEPATH "")
project(infermeter VERSION 0.1.0 LANGUAGES C CXX)

option(INFERMETER_TESTS "Build the tests and benchmarks" OFF)
option(INFERMETER_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(INFERMETER_WERROR "Treat warnings as errors" ON)
set(INFERMETER_WITHOUT "" CACHE STRING "Runtimes to leave out, as in tvm;opencv")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/lib/infermeter)
set(CMAKE_SHARED_MODULE_PREFIX "")
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

include(cmake/dependencies.cmake)

# Designated initialisers leave fields out on purpose. GCC 12 gives false restrict warnings for
# std::string. Fused multiply-adds would make seeded weights differ between architectures.
add_compile_options(-Wall -Wextra $<$<BOOL:${INFERMETER_WERROR}>:-Werror> -Wno-missing-field-initializers
                    -ffp-contract=off "$<$<CXX_COMPILER_ID:GNU>:-Wshadow=local;-Wno-restrict>")
add_compile_definitions(_GLIBCXX_ASSERTIONS INFERMETER_VERSION="${PROJECT_VERSION}")
if(INFERMETER_SANITIZE)
  add_compile_options(-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined LINKER:-rpath,${INFERMETER_DEPS}/toolchain/lib)
else()
  # Each file needs only glibc and libgcc_s of the system. Its own libraries stay hidden, since a
  # runtime or a program may have other releases of them.
  add_link_options(-static-libstdc++ LINKER:--exclude-libs,ALL,--gc-sections,--strip-debug)
endif()

# Compiling the same templates for each file takes most of the time, so files share units. The
# warning comes only of that.
set(CMAKE_UNITY_BUILD ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)

include(cmake/targets.cmake)
add_subdirectory(src)
include(cmake/install.cmake)
if(INFERMETER_TESTS)
  enable_testing()
  add_subdirectory(tests/cpp)
  add_subdirectory(bench)
endif()
