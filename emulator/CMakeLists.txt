# For code that finds the emulator's own functions with dlsym.
add_library(dnnemu_headers INTERFACE)
target_include_directories(dnnemu_headers INTERFACE
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
