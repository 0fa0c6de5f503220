# What runs on the host.
infermeter_library(executors remote)
infermeter_library(model base)
infermeter_library(networks model)
infermeter_library(prepare record model networks runtimes)
infermeter_library(store passes)
file(GLOB host_steps CONFIGURE_DEPENDS passes/*/host/*.cpp)
add_library(infermeter_host_steps STATIC ${host_steps})
target_link_libraries(infermeter_host_steps PUBLIC infermeter_passes infermeter_prepare)
infermeter_library(plan passes prepare remote store)
infermeter_library(analysis plan)
infermeter_library(predict analysis)
infermeter_library(engine analysis executors host_steps plan predict)
infermeter_library(report engine)
infermeter_library(cli engine report)

add_subdirectory(model)
target_link_libraries(infermeter_store PUBLIC sqlite)
target_link_libraries(infermeter_analysis PRIVATE csv)
target_link_libraries(infermeter_report PRIVATE csv xlsxwriter)
target_link_libraries(infermeter PRIVATE infermeter_cli)

add_library(library SHARED library/library.cpp)
target_include_directories(library PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(library PRIVATE infermeter_engine infermeter_report)

# The parts of the HTML report.
file(GLOB page CONFIGURE_DEPENDS report/page/parts/*)
foreach(part IN LISTS page ITEMS ${INFERMETER_DEBIAN}/share/javascript/chart.js/chart.min.js)
  cmake_path(GET part FILENAME name)
  configure_file(${part} ${CMAKE_BINARY_DIR}/share/infermeter/${name} COPYONLY)
endforeach()
file(GLOB charts CONFIGURE_DEPENDS passes/*/*.js)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${charts})
file(WRITE ${CMAKE_BINARY_DIR}/share/infermeter/passes.js "")
foreach(part IN LISTS charts)
  file(READ ${part} script)
  file(APPEND ${CMAKE_BINARY_DIR}/share/infermeter/passes.js "${script}")
endforeach()

configure_file(${PROJECT_SOURCE_DIR}/python/infermeter/preparation_step.py
               ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/preparation_step.py COPYONLY)
configure_file(cli/completion.bash ${CMAKE_BINARY_DIR}/share/bash-completion/completions/infermeter
               COPYONLY)
configure_file(cli/infermeter-legacy.sh ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/infermeter-legacy @ONLY)

# The manual comes from the command's help, so a cross build has none.
if(CMAKE_CROSSCOMPILING)
  return()
endif()
set(manual ${CMAKE_BINARY_DIR}/share/man/man1/infermeter.1)
set(frame ${CMAKE_CURRENT_SOURCE_DIR}/cli/infermeter.1.in)
add_custom_command(OUTPUT ${manual} DEPENDS infermeter ${frame}
                   COMMAND ${CMAKE_COMMAND} -Dprogram=$<TARGET_FILE:infermeter> -Dframe=${frame}
                           -Dpage=${manual} -P ${PROJECT_SOURCE_DIR}/cmake/manual.cmake)
add_custom_target(manual ALL DEPENDS ${manual})
