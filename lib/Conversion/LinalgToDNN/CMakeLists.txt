dnn_tablegen(DNNFromLinalgGen Conversion/LinalgToDNN/Passes.td
  Passes.h.inc "-gen-pass-decls -name LinalgToDNN")

dnn_add_library(DNNFromLinalg
  SOURCES LinalgToDNN.cpp LoopNest.cpp
  LINK DNNFrontEnd
  GENERATED DNNFromLinalgGen)
