# A library of the sources under a folder of src/, with the libraries that it uses. Programs,
# runtimes' modules and the host's part of a pass are built apart.
function(infermeter_library folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${folder}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$|^runtimes/.*/|^passes/.*/host/")
  add_library(infermeter_${folder} STATIC ${sources})
  foreach(used IN LISTS ARGN)
    target_link_libraries(infermeter_${folder} PUBLIC infermeter_${used})
  endforeach()
endfunction()

# A runtime's loadable module NAME.so, of the sources in its folder, with its declaration NAME.json
# beside it. If INFERMETER_WITHOUT names it, or a path that it NEEDS is missing, there is no target
# and only the declaration, from which the command explains the lack.
function(infermeter_runtime_module name)
  cmake_parse_arguments(PARSE_ARGV 1 module "" "" "NEEDS")
  configure_file(${name}.json ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/${name}.json COPYONLY)
  foreach(path IN LISTS module_NEEDS)
    if(NOT EXISTS ${path})
      list(APPEND INFERMETER_WITHOUT ${name})
    endif()
  endforeach()
  if(name IN_LIST INFERMETER_WITHOUT)
    message(WARNING "Building without ${name}.")
    file(REMOVE ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/${name}.so)
    return()
  endif()
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_library(${name} MODULE ${sources})
  target_link_libraries(${name} PRIVATE infermeter_runtimes)
  set_property(GLOBAL APPEND PROPERTY INFERMETER_MODULES ${name})
endfunction()

# Runs a code generator, whose files end up in generated/. That happens when configuring, so that the
# linter finds them.
function(infermeter_generate)
  cmake_parse_arguments(PARSE_ARGV 0 generator "" "FROM" "GIVES")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${generator_FROM})
  set(fresh ${CMAKE_CURRENT_BINARY_DIR}/fresh)
  file(MAKE_DIRECTORY ${fresh} ${CMAKE_BINARY_DIR}/generated)
  list(TRANSFORM generator_UNPARSED_ARGUMENTS REPLACE "<FOLDER>" ${fresh})
  execute_process(COMMAND ${generator_UNPARSED_ARGUMENTS}
                  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR} COMMAND_ERROR_IS_FATAL ANY)
  foreach(name IN LISTS generator_GIVES)
    file(COPY_FILE ${fresh}/${name} ${CMAKE_BINARY_DIR}/generated/${name} ONLY_IF_DIFFERENT)
  endforeach()
endfunction()
