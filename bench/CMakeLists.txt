add_executable(dnn-launch-cost LaunchCost.cpp)
target_compile_options(dnn-launch-cost PRIVATE -O2)
target_include_directories(dnn-launch-cost PRIVATE ${PROJECT_SOURCE_DIR}/runtime/lib)
target_link_libraries(dnn-launch-cost PRIVATE dnnrt_static)
