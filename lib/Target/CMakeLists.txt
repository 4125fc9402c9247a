dnn_add_library(DNNTarget SOURCES Target.cpp LINK dnn_llvm)
