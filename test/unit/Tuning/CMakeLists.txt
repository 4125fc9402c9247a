dnn_add_unit_test(TunerTests
  SOURCES DatabaseTest.cpp TunerTest.cpp
  LINK DNNTuner)

dnn_add_unit_test(SelectionTests
  SOURCES KillTest.cpp SelectorTest.cpp
  LINK DNNDriver)
