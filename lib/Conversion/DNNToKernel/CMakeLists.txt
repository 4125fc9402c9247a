dnn_tablegen(DNNToKernelGen Conversion/DNNToKernel/Passes.td
  Passes.h.inc "-gen-pass-decls -name DNNToKernel")

dnn_add_library(DNNToKernel
  SOURCES
    ContractBuilder.cpp
    Contractions.cpp
    DNNToKernel.cpp
    Lrn.cpp
    PlanWorkspace.cpp
    Pooling.cpp
    ReduceBuilder.cpp
    Reductions.cpp
    SmallGroups.cpp
    Unit.cpp
  LINK DNNDialect DNNKernel
  GENERATED DNNToKernelGen)
