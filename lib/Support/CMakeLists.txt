dnn_add_library(DNNSupport
  SOURCES
    AtomicFile.cpp
    Suggest.cpp
  LINK dnn_llvm)
