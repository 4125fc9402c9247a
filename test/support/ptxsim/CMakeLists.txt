add_library(ptxsim MODULE
  BarrierOps.cpp ControlOps.cpp CopyOps.cpp Driver.cpp Error.cpp FloatOps.cpp IntegerOps.cpp
  MatrixOps.cpp Memory.cpp MemoryOps.cpp Parser.cpp Scheduler.cpp SpecialRegisters.cpp
  Statement.cpp TensorMap.cpp Types.cpp)
target_compile_options(ptxsim PRIVATE -O2 -ffp-contract=off -fno-math-errno)
set_target_properties(ptxsim PROPERTIES
  CXX_VISIBILITY_PRESET hidden
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test/lib)
