// The kernel of a kernel.reduce.

#ifndef DNN_LIB_CONVERSION_KERNELTOGPU_REDUCE_LOWER_H
#define DNN_LIB_CONVERSION_KERNELTOGPU_REDUCE_LOWER_H

#include "../Builder/KernelBuilder.h"
#include "dnn/Schedule/Reduce/Exchange.h"

namespace dnn {

void lowerReduce(const KernelSite &site, const Config &config);

namespace reduce {
void buildExchange(KernelBuilder &b, const Nest &nest,
                   const Exchange &exchange);
} // namespace reduce

} // namespace dnn

#endif // DNN_LIB_CONVERSION_KERNELTOGPU_REDUCE_LOWER_H
