cmake_minimum_required(VERSION 3.20)
project(app LANGUAGES C)

include(FetchContent)
add_executable(app)
include(fragment.cmake) # From docs/bundles.md.

dnn_add_bundle(net SOURCES ${dnn_SOURCE_DIR}/examples/layer.mlir TARGETS gfx942)
target_sources(app PRIVATE ${dnn_SOURCE_DIR}/examples/cmake/main.c)
target_link_libraries(app PRIVATE net)
