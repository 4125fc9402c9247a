dnn_add_library(DNNCodegen
  SOURCES Access.cpp GfxBuilder.cpp Index.cpp IndexEmission.cpp KernelBuilder.cpp PtxBuilder.cpp Values.cpp
  LINK DNNKernel DNNTarget)
