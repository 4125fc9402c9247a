// All ops of the dnn dialect.

#ifndef DNN_DIALECT_DNN_DNNOPS_TD
#define DNN_DIALECT_DNN_DNNOPS_TD

include "dnn/Dialect/DNN/ContractionOps.td"
include "dnn/Dialect/DNN/ReductionOps.td"
include "dnn/Dialect/DNN/ViewOps.td"

#endif // DNN_DIALECT_DNN_DNNOPS_TD
