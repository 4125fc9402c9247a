dnn_tablegen(DNNSchedulePassesGen Schedule/Passes.td Passes.h.inc "-gen-pass-decls -name Schedule")
dnn_tablegen(DNNScheduleInterfacesGen Schedule/Interfaces.td
  Interfaces.h.inc -gen-op-interface-decls
  Interfaces.cpp.inc -gen-op-interface-defs)

set(contract
  BlockReader.cpp ContractSpace.cpp Contraction.cpp CopyBlocks.cpp CostModel.cpp Filter.cpp
  GfxModel.cpp Moments.cpp OperandCopy.cpp Output.cpp Patch.cpp Print.cpp Ranges.cpp Schedule.cpp
  Search.cpp Split.cpp StreamK.cpp TensorMap.cpp TileCopy.cpp TileLayout.cpp Tiling.cpp
  Transposition.cpp WarpgroupModel.cpp WarpgroupSchedule.cpp WaveLayout.cpp WaveSchedule.cpp)
set(reduce Cost.cpp Exchange.cpp Nest.cpp Schedule.cpp Space.cpp Split.cpp Zeros.cpp)
list(TRANSFORM contract PREPEND Contract/)
list(TRANSFORM reduce PREPEND Reduce/)

dnn_add_library(DNNSchedule
  SOURCES Passes.cpp Space.cpp ${contract} ${reduce}
  LINK DNNAnalysis
  GENERATED DNNScheduleInterfacesGen DNNSchedulePassesGen)
