# The scheduler knows nothing of kernels, so that tests can plant faults in a backend.
dnn_add_library(DNNTuner
  SOURCES Tuner.cpp Worker.cpp
  LINK DNNPerfDb)

dnn_add_library(DNNTunerBackends
  SOURCES EmulatorBackend.cpp KernelBackend.cpp TimingBackend.cpp
  LINK DNNPipeline DNNReference DNNSelection DNNTuner dnnemu_headers dnnrt_host)
