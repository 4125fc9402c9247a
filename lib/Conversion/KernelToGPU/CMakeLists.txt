dnn_tablegen(DNNLoweringInterfacesGen Conversion/KernelToGPU/Interfaces.td
  Interfaces.h.inc -gen-op-interface-decls
  Interfaces.cpp.inc -gen-op-interface-defs)

dnn_add_library(DNNKernelToGPU
  SOURCES
    Builder/Conversions.cpp Builder/GfxBuilder.cpp Builder/IndexEmission.cpp
    Builder/KernelBuilder.cpp Builder/NonFinite.cpp Builder/Regions.cpp Builder/Statistics.cpp
    Builder/Values.cpp
    Contract/Bf16x3.cpp Contract/Epilogue.cpp Contract/Repair.cpp Contract/Segments.cpp
    Contract/ThreadCopy.cpp Contract/TileMoments.cpp
    Contract/WaveKernel.cpp Contract/WaveMma.cpp Hopper/HopperBuilder.cpp Hopper/MaskedAccess.cpp
    Hopper/StagedOutput.cpp Hopper/WarpgroupKernel.cpp KernelToGPU.cpp Reduce/Combine.cpp
    Reduce/Exchange.cpp Reduce/LdsReduction.cpp Reduce/Lower.cpp Reduce/Map.cpp Reduce/Points.cpp
    Reduce/Transfers.cpp
  LINK DNNSchedule
  GENERATED DNNConversionPassesGen DNNLoweringInterfacesGen)
