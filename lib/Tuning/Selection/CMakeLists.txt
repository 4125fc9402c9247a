dnn_tablegen(DNNTuningPassesGen Tuning/Passes.td Passes.h.inc "-gen-pass-decls -name Tuning")

dnn_add_library(DNNSelection
  SOURCES KeyParser.cpp KeyPrinter.cpp Passes.cpp SelectConfigs.cpp Selector.cpp UnitSpace.cpp
          Work.cpp
  LINK DNNConfig DNNDialect DNNKernelToGPU DNNPerfDb DNNTarget
  GENERATED DNNTuningPassesGen)
