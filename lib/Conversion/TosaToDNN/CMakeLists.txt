dnn_tablegen(DNNFromTosaGen Conversion/TosaToDNN/Passes.td
  Passes.h.inc "-gen-pass-decls -name TosaToDNN")

dnn_add_library(DNNFromTosa
  SOURCES TosaToDNN.cpp
  LINK DNNFrontEnd
  GENERATED DNNFromTosaGen)
