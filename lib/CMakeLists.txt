add_subdirectory(Support)
add_subdirectory(Dialect/DNN)
add_subdirectory(Registration)
