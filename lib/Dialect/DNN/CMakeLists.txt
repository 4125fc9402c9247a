dnn_tablegen(DNNOpsGen Dialect/DNN/DNNOps.td
  DNNDialect.h.inc "-gen-dialect-decls"
  DNNDialect.cpp.inc "-gen-dialect-defs"
  DNNEnums.h.inc "-gen-enum-decls"
  DNNEnums.cpp.inc "-gen-enum-defs"
  DNNOps.h.inc "-gen-op-decls"
  DNNOps.cpp.inc "-gen-op-defs"
  dialect.md "-gen-dialect-doc")

add_custom_target(update-dialect-docs
  COMMAND ${CMAKE_COMMAND} -DINPUT=${PROJECT_BINARY_DIR}/include/dnn/Dialect/DNN/dialect.md
          -DOUTPUT=${PROJECT_SOURCE_DIR}/docs/dialect.md -P ${PROJECT_SOURCE_DIR}/cmake/DialectPage.cmake
  VERBATIM)
add_dependencies(update-dialect-docs DNNOpsGen)

dnn_add_library(DNNDialect
  SOURCES
    Boundary.cpp
    ContractionOps.cpp
    DNNDialect.cpp
    ReductionOps.cpp
    Shapes.cpp
    ViewOps.cpp
    Views.cpp
  LINK DNNSupport dnn_mlir
  GENERATED DNNOpsGen)

dnn_tablegen(DNNPassesGen Dialect/DNN/Passes.td Passes.h.inc "-gen-pass-decls -name DNN")

dnn_add_library(DNNTransforms
  SOURCES
    Transforms/AlignViews.cpp
    Transforms/ExportConstants.cpp
    Transforms/FusionPlan.cpp
    Transforms/Outline.cpp
  LINK DNNDialect dnnrt_host
  GENERATED DNNPassesGen)
