add_executable(dnn-run dnn-run.cpp Options.cpp)
target_link_libraries(dnn-run PRIVATE dnnrt_host)
