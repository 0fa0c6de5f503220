# PREFIX/{bin,lib/infermeter,share}. The programs find the rest from where they are. The components:
#   device    what measures on a machine
#   runtimes  copies of the runtimes for the CPU. A wheel finds those of its environment instead
#   command   the command, with its report and manual
#   library   the C++ library
set(own lib/infermeter)

function(infermeter_install_runtime name site_packages)
  file(READ ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/${name}.json declaration)
  string(JSON count ERROR_VARIABLE no_files LENGTH "${declaration}" board_files)
  string(JSON compiler ERROR_VARIABLE needs_no_python GET "${declaration}" compiler)
  if(no_files OR NOT needs_no_python)
    return()
  endif()
  math(EXPR last "${count} - 1")
  foreach(index RANGE ${last})
    string(JSON pattern GET "${declaration}" board_files ${index})
    file(GLOB files RELATIVE ${site_packages} ${site_packages}/${pattern})
    foreach(file IN LISTS files)
      cmake_path(GET file PARENT_PATH folder)
      install(FILES ${site_packages}/${file} COMPONENT runtimes
              DESTINATION ${own}/python/lib/python3/site-packages/${folder})
    endforeach()
  endforeach()
endfunction()

# Each goes into a folder that is named for its package, whose path matches the expression.
function(infermeter_install_licences component package)
  file(GLOB files ${ARGN})
  foreach(file IN LISTS files)
    string(REGEX MATCH ${package} unused ${file})
    install(FILES ${file} COMPONENT ${component}
            DESTINATION share/doc/infermeter/licences/${CMAKE_MATCH_1})
  endforeach()
endfunction()

get_property(modules GLOBAL PROPERTY INFERMETER_MODULES)
add_custom_target(device DEPENDS infermeter-worker infermeter-device ${modules})
install(TARGETS infermeter-worker infermeter-device ${modules}
        RUNTIME DESTINATION bin COMPONENT device LIBRARY DESTINATION ${own} COMPONENT device)
file(GLOB declarations ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/*.json ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/*.py)
install(FILES ${declarations} DESTINATION ${own} COMPONENT device)

foreach(name IN LISTS modules)
  infermeter_install_runtime(${name} ${INFERMETER_RUNTIME_WHEELS})
endforeach()
infermeter_install_licences(runtimes ".*[-/]wheels/([a-z_]+)" ${INFERMETER_DEPS}/${CMAKE_SYSTEM_PROCESSOR}-wheels/*/LICENSE*
                            ${INFERMETER_DEPS}/${CMAKE_SYSTEM_PROCESSOR}-wheels/*/licenses/LICENSE*
                            ${INFERMETER_DEPS}/${CMAKE_SYSTEM_PROCESSOR}-wheels/*/ThirdPartyNotices.txt)

install(TARGETS infermeter RUNTIME DESTINATION bin COMPONENT command)
install(DIRECTORY ${CMAKE_BINARY_DIR}/share DESTINATION . COMPONENT command)
infermeter_install_licences(command "([^/]+)/[^/]+$" ${INFERMETER_DEPS}/sources/*/[Ll][Ii][Cc]*[Ss][Ee]*
                            ${INFERMETER_DEPS}/sources/*/COPYING* ${INFERMETER_DEBIAN}/share/doc/*/copyright)

if(TARGET library)
  set_target_properties(library PROPERTIES OUTPUT_NAME infermeter EXPORT_NAME infermeter SOVERSION 0
                        LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/lib)
  target_link_options(library PRIVATE LINKER:--no-undefined)
  target_compile_features(library INTERFACE cxx_std_17)
  set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME library)
  install(TARGETS library EXPORT package LIBRARY DESTINATION lib INCLUDES DESTINATION include)
  install(DIRECTORY include/infermeter DESTINATION include)
  install(EXPORT package NAMESPACE infermeter:: FILE infermeter-config.cmake
          DESTINATION lib/cmake/infermeter)
endif()
