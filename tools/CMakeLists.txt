add_subdirectory(dnn-run)

if(DNN_BUILD_COMPILER)
  add_subdirectory(dnn-gen)
  add_subdirectory(dnn-opt)
endif()
