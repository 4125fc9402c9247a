dnn_add_unit_test(TunerTests
  SOURCES DatabaseTest.cpp TunerTest.cpp
  LINK DNNTuner)
