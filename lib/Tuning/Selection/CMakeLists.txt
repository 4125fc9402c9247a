dnn_tablegen(DNNTuningPassesGen Tuning/Passes.td Passes.h.inc "-gen-pass-decls -name Tuning")

dnn_add_library(DNNSelection
  SOURCES KeyParser.cpp KeyPrinter.cpp Passes.cpp SelectConfigs.cpp Selector.cpp UnitSpace.cpp
  LINK DNNConfig DNNDialect $<TARGET_NAME_IF_EXISTS:DNNKernelToGPU> DNNPerfDb DNNTarget
  GENERATED DNNTuningPassesGen)
