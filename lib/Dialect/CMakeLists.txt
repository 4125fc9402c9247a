add_subdirectory(DNN)
add_subdirectory(Kernel)
