dnn_tablegen(DNNKernelToGPUGen Conversion/KernelToGPU/Passes.td
  Passes.h.inc "-gen-pass-decls -name KernelToGPU")

dnn_add_library(DNNKernelToGPU
  SOURCES KernelToGPU.cpp Space.cpp
  LINK DNNCodegen DNNConfig DNNSupport
  GENERATED DNNKernelToGPUGen)

add_subdirectory(Reduce)
add_subdirectory(Contract)
