# What runs on the host.
infermeter_library(executors fleet)
infermeter_library(model base)
infermeter_library(networks model)
infermeter_library(prepare record model networks runtimes)
infermeter_library(store record)
infermeter_library(layers prepare measure)
infermeter_library(sweep layers executors store)
infermeter_library(report record stats)
infermeter_library(cli sweep report)

add_subdirectory(model)
target_link_libraries(infermeter_store PUBLIC ${SQLITECPP_LIBRARY} SQLite::SQLite3)
target_link_libraries(infermeter_sweep PRIVATE tomlplusplus::tomlplusplus)
target_link_libraries(infermeter_report PRIVATE ${CSV_LIBRARY} ${XLSXWRITER_LIBRARY})
target_link_libraries(infermeter PRIVATE infermeter_cli)

# The parts of the HTML report.
file(GLOB page CONFIGURE_DEPENDS report/page/*)
foreach(part IN LISTS page CHART_JS)
  cmake_path(GET part FILENAME name)
  configure_file(${part} ${CMAKE_BINARY_DIR}/share/infermeter/${name} COPYONLY)
endforeach()

# The first place where runtimes are looked for.
file(RELATIVE_PATH venv ${CMAKE_LIBRARY_OUTPUT_DIRECTORY} ${PROJECT_SOURCE_DIR}/.venv)
file(CREATE_LINK ${venv} ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/python SYMBOLIC)
