dnn_add_unit_test(SupportTest SOURCES SupportTest.cpp LINK DNNSupport)
