# A library of every source file in a folder of src/ except main.cpp, with what it may use.
function(infermeter_library folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  add_library(infermeter_${folder} STATIC ${sources})
  foreach(used IN LISTS ARGN)
    target_link_libraries(infermeter_${folder} PUBLIC infermeter_${used})
  endforeach()
endfunction()

# A runtime's loadable module NAME.so, of the sources in its folder, with its declaration NAME.json
# beside it. If INFERMETER_WITHOUT names it, or a path that it NEEDS is missing, there is no target
# and only the declaration, from which the command explains the lack.
function(infermeter_runtime_module name)
  cmake_parse_arguments(PARSE_ARGV 1 module "" "NEEDS" "")
  configure_file(${name}.json ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/${name}.json COPYONLY)
  if(name IN_LIST INFERMETER_WITHOUT OR (DEFINED module_NEEDS AND NOT EXISTS "${module_NEEDS}"))
    message(WARNING "Building without ${name}.")
    file(REMOVE ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/${name}.so)
    return()
  endif()
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_library(${name} MODULE ${sources})
  target_link_libraries(${name} PRIVATE infermeter_runtimes)
  set_property(GLOBAL APPEND PROPERTY INFERMETER_MODULES ${name})
endfunction()
