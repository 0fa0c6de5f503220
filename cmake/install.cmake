# PREFIX/{bin,lib/infermeter,share}. The programs find the rest from where they are.
set(bin bin)
set(prefix .)
if(SKBUILD)
  set(bin ${SKBUILD_SCRIPTS_DIR})
  set(prefix ${SKBUILD_DATA_DIR})
endif()
set(own ${prefix}/lib/infermeter)

# A wheel finds the runtimes of its environment. Any other install gets copies, for the CPU.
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
      install(FILES ${site_packages}/${file}
              DESTINATION ${own}/python/lib/python3/site-packages/${folder})
    endforeach()
  endforeach()
endfunction()

get_property(modules GLOBAL PROPERTY INFERMETER_MODULES)
install(TARGETS infermeter-worker infermeter-device ${modules}
        RUNTIME DESTINATION ${bin} LIBRARY DESTINATION ${own})
file(GLOB declarations ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/*.json ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/*.py)
install(FILES ${declarations} DESTINATION ${own})
install(DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/carried DESTINATION ${own})
if(NOT SKBUILD)
  foreach(name IN LISTS modules)
    infermeter_install_runtime(${name} ${INFERMETER_RUNTIME_WHEELS})
  endforeach()
endif()
if(CMAKE_CROSSCOMPILING)
  install(TARGETS infermeter RUNTIME DESTINATION ${bin})
  return()
endif()

# The command takes along what not every system has. An RPATH, unlike a RUNPATH, also serves the
# libraries' own needs.
set_property(TARGET infermeter APPEND PROPERTY INSTALL_RPATH $ORIGIN/../lib/infermeter/host)
target_link_options(infermeter PRIVATE LINKER:--disable-new-dtags)
install(TARGETS infermeter RUNTIME_DEPENDENCY_SET host RUNTIME DESTINATION ${bin})
install(RUNTIME_DEPENDENCY_SET host DESTINATION ${own}/host
        PRE_EXCLUDE_REGEXES "^ld-" "^lib(c|m|z|crypto|gcc_s|stdc..|fmt|xxhash)\\.so")
install(DIRECTORY ${CMAKE_BINARY_DIR}/share DESTINATION ${prefix})

if(TARGET library)
  set_target_properties(library PROPERTIES
    OUTPUT_NAME infermeter EXPORT_NAME infermeter SOVERSION 0
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/lib
    INSTALL_RPATH "$ORIGIN/infermeter/carried;$ORIGIN/infermeter/host")
  # A program may have its own ONNX and Protobuf, which must not meet ours.
  target_link_options(library PRIVATE LINKER:--disable-new-dtags LINKER:--exclude-libs,ALL
                      LINKER:--no-undefined)
  target_compile_features(library INTERFACE cxx_std_17)
  install(TARGETS library EXPORT package LIBRARY DESTINATION lib INCLUDES DESTINATION include)
  install(DIRECTORY include/infermeter DESTINATION include)
  install(EXPORT package NAMESPACE infermeter:: FILE infermeter-config.cmake
          DESTINATION lib/cmake/infermeter)
endif()
