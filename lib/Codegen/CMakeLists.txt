dnn_add_library(DNNCodegen
  SOURCES Access.cpp Index.cpp
  LINK DNNKernel DNNTarget)
