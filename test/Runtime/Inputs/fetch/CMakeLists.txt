cmake_minimum_required(VERSION 3.20)
project(app LANGUAGES C)

include(FetchContent)
set(DNN_URL https://example.invalid/dnn-gen.git CACHE STRING "The repository")
FetchContent_Declare(dnn GIT_REPOSITORY ${DNN_URL} GIT_TAG main)
FetchContent_MakeAvailable(dnn)

dnn_add_bundle(net SOURCES ${dnn_SOURCE_DIR}/examples/layer.mlir TARGETS gfx942)
add_executable(app ${dnn_SOURCE_DIR}/examples/cmake/main.c)
target_link_libraries(app PRIVATE net)
