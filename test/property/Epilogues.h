// Random chains of elementwise ops.

#ifndef DNN_TEST_PROPERTY_EPILOGUES_H
#define DNN_TEST_PROPERTY_EPILOGUES_H

#include "Writer.h"

namespace dnn::property {

/// One bias, scale, residual or activation on the float tensor `x`.
Tensor addElementwise(Writer &writer, const Tensor &x);

/// Makes `x` an output, after an epilogue with a chance of `percent`.
void finishWith(Writer &writer, const Tensor &x, int percent);

} // namespace dnn::property

#endif // DNN_TEST_PROPERTY_EPILOGUES_H
