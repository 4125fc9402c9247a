# The scheduler knows nothing of kernels, so that tests can plant faults in a backend.
dnn_add_library(DNNTuner
  SOURCES Tuner.cpp Worker.cpp
  LINK DNNPerfDb)

