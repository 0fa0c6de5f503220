# A library of every source file in a folder of src/ except main.cpp, with what it may use.
function(infermeter_library folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  add_library(infermeter_${folder} STATIC ${sources})
  foreach(used IN LISTS ARGN)
    target_link_libraries(infermeter_${folder} PUBLIC infermeter_${used})
  endforeach()
endfunction()

# A runtime's loadable module NAME.so, with its declaration NAME.json beside it.
function(infermeter_runtime_module name)
  add_library(${name} MODULE ${ARGN})
  target_link_libraries(${name} PRIVATE infermeter_base ${CMAKE_DL_LIBS})
  configure_file(${name}.json ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/${name}.json COPYONLY)
  set_property(GLOBAL APPEND PROPERTY INFERMETER_MODULES ${name})
endfunction()
