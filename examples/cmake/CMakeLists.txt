# Compiles layer.mlir at build time, and links its kernels into a program.
#
#   cmake -S . -B build -DCMAKE_PREFIX_PATH=<where dnn-gen is installed>
#   cmake --build build && build/app

cmake_minimum_required(VERSION 3.20)
project(app LANGUAGES C)

find_package(dnn REQUIRED)
dnn_add_bundle(net SOURCES ../layer.mlir TARGETS gfx942 gfx1100)

add_executable(app main.c)
target_link_libraries(app PRIVATE net)
