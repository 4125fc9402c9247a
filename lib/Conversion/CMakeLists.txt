dnn_add_library(DNNFrontEnd SOURCES FrontEnd.cpp LINK DNNDialect)

add_subdirectory(LinalgToDNN)
add_subdirectory(TosaToDNN)
add_subdirectory(DNNToKernel)
add_subdirectory(KernelToGPU)
add_subdirectory(GPUToLLVM)
