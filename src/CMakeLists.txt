# What runs on a device. None of it links a database, a model reader or a report.
infermeter_library(base)
infermeter_library(stats base)
infermeter_library(record base)
infermeter_library(sensors base)
infermeter_library(runtimes base)
infermeter_library(worker runtimes sensors)
infermeter_library(usb base)
infermeter_library(measure record stats sensors usb worker)
infermeter_library(executors measure)

# What runs on the host.
infermeter_library(model base)
infermeter_library(networks model)
infermeter_library(prepare record model networks runtimes)
infermeter_library(store record)
infermeter_library(layers prepare measure)
infermeter_library(sweep layers executors store)
infermeter_library(report record stats)
infermeter_library(cli sweep report)

target_include_directories(infermeter_base PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(infermeter_base PUBLIC fmt::fmt nlohmann_json::nlohmann_json Threads::Threads
                      ${CMAKE_DL_LIBS}
                      PRIVATE ${XXHASH_LIBRARY})
target_link_libraries(infermeter_stats PRIVATE Boost::headers)
target_link_libraries(infermeter_usb PRIVATE ${PCAP_LIBRARY})
add_subdirectory(model)
target_link_libraries(infermeter_store PUBLIC ${SQLITECPP_LIBRARY} SQLite::SQLite3)
target_link_libraries(infermeter_sweep PRIVATE tomlplusplus::tomlplusplus)
target_link_libraries(infermeter_report PRIVATE ${CSV_LIBRARY} ${XLSXWRITER_LIBRARY})
target_link_libraries(infermeter_cli PRIVATE CLI11::CLI11)
set_source_files_properties(cli/main.cpp measure/summary.cpp PROPERTIES
                            COMPILE_DEFINITIONS INFERMETER_VERSION="${PROJECT_VERSION}")

# Slow to compile, and seldom changed.
set_source_files_properties(cli/command_line.cpp sweep/plan.cpp PROPERTIES
                            SKIP_UNITY_BUILD_INCLUSION ON)

add_executable(infermeter-worker worker/main.cpp)
target_link_libraries(infermeter-worker PRIVATE infermeter_worker)
add_executable(infermeter cli/main.cpp)
target_link_libraries(infermeter PRIVATE infermeter_cli)

# The parts of the HTML report.
file(GLOB page CONFIGURE_DEPENDS report/page/*)
foreach(part IN LISTS page CHART_JS)
  cmake_path(GET part FILENAME name)
  configure_file(${part} ${CMAKE_BINARY_DIR}/share/infermeter/${name} COPYONLY)
endforeach()

# The first place where runtimes are looked for.
file(MAKE_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
file(RELATIVE_PATH venv ${CMAKE_LIBRARY_OUTPUT_DIRECTORY} ${PROJECT_SOURCE_DIR}/.venv)
file(CREATE_LINK ${venv} ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/python SYMBOLIC)

# One line for each runtime.
add_subdirectory(runtimes/litert)
add_subdirectory(runtimes/onnxruntime)
add_subdirectory(runtimes/opencv)
add_subdirectory(runtimes/openvino)
add_subdirectory(runtimes/tvm)
