# conda-forge's cross compiler, with glibc 2.28. Debian's would need glibc 2.36 on the board.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(toolchain ${CMAKE_CURRENT_LIST_DIR}/../.deps/aarch64-toolchain)
set(triple aarch64-conda-linux-gnu)
set(CMAKE_C_COMPILER ${toolchain}/bin/${triple}-gcc)
set(CMAKE_CXX_COMPILER ${toolchain}/bin/${triple}-g++)
file(GLOB INFERMETER_CXX_LIBRARIES ${toolchain}/lib/gcc/${triple}/*/libstdc++.so.6
                                   ${toolchain}/lib/gcc/${triple}/*/libgcc_s.so.1)
