dnn_tablegen(DNNToKernelGen Conversion/DNNToKernel/Passes.td
  Passes.h.inc "-gen-pass-decls -name DNNToKernel")

dnn_add_library(DNNToKernel
  SOURCES
    Contractions.cpp
    DNNToKernel.cpp
    PlanWorkspace.cpp
    Pooling.cpp
    ReduceBuilder.cpp
    Reductions.cpp
    SmallGroups.cpp
    Unit.cpp
  LINK DNNDialect DNNKernel
  GENERATED DNNToKernelGen)
