# What tools/install has put in place. dependencies.ini has the versions.
set(INFERMETER_DEPS ${PROJECT_SOURCE_DIR}/.deps)
set(INFERMETER_TOOLS ${INFERMETER_DEPS}/toolchain/bin)
set(INFERMETER_DEBIAN ${INFERMETER_DEPS}/debian/usr)
file(GLOB INFERMETER_SITE_PACKAGES ${PROJECT_SOURCE_DIR}/.venv/lib/python3*/site-packages)
set(INFERMETER_RUNTIME_WHEELS ${INFERMETER_SITE_PACKAGES})

foreach(language C CXX)
  set(CMAKE_${language}_COMPILER_LAUNCHER ${INFERMETER_TOOLS}/ccache)
endforeach()
add_subdirectory(cmake/libraries EXCLUDE_FROM_ALL)

# What every part uses.
add_library(infermeter_plumbing INTERFACE)
target_include_directories(infermeter_plumbing SYSTEM INTERFACE ${INFERMETER_DEBIAN}/include)
target_compile_definitions(infermeter_plumbing INTERFACE XXH_INLINE_ALL)
target_link_libraries(infermeter_plumbing INTERFACE fmt -pthread ${CMAKE_DL_LIBS})

# The first place where runtimes are looked for.
set(python ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/python)
set(environment ${PROJECT_SOURCE_DIR}/.venv)
if(CMAKE_CROSSCOMPILING)
  set(INFERMETER_RUNTIME_WHEELS ${INFERMETER_DEPS}/${CMAKE_SYSTEM_PROCESSOR}-wheels)
  set(python ${python}/lib/python3/site-packages)
  set(environment ${INFERMETER_RUNTIME_WHEELS})
endif()
cmake_path(GET python PARENT_PATH folder)
file(MAKE_DIRECTORY ${folder})
file(RELATIVE_PATH environment ${folder} ${environment})
file(CREATE_LINK ${environment} ${python} SYMBOLIC)
