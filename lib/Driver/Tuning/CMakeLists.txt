dnn_add_library(DNNTuningCommands
  SOURCES DbCommand.cpp JobUnits.cpp TuneCommand.cpp TuneReport.cpp
  LINK DNNAudit DNNDriver DNNTunerBackends)
