dnn_add_library(DNNAudit
  SOURCES Check.cpp Diff.cpp FindDbCheck.cpp
  LINK DNNImport DNNPipeline DNNSelection)
