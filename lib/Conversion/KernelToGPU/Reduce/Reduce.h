// The parts that make up the reduce form.

#ifndef DNN_CONVERSION_KERNELTOGPU_REDUCE_REDUCE_H
#define DNN_CONVERSION_KERNELTOGPU_REDUCE_REDUCE_H

#include "Schedule.h"
#include "dnn/Conversion/KernelToGPU/Forms.h"

namespace dnn::reduce {

/// The cost model's view of one thread's step; it depends on the tiles alone.
struct TileCost {
  TileCost(const Nest &nest, const Schedule &schedule);

  /// What one item touches in one operand.
  struct Traffic {
    double elements, accesses;
    int accessBytes;
  };
  SmallVector<Traffic> operands;
  /// For one parallel and one reduced item, and for one epilogue.
  double stepInstructions, finalInstructions;

  int registers(const Nest &nest, const Schedule &schedule) const;
};

/// In microseconds.
double estimateTime(const Nest &nest, const Schedule &schedule,
                    const TileCost &cost, const Target &target);

llvm::Expected<std::unique_ptr<Space>> createSpace(Operation *op,
                                                   const Target &target);
void lower(const KernelSite &site, const Config &config);

} // namespace dnn::reduce

#endif // DNN_CONVERSION_KERNELTOGPU_REDUCE_REDUCE_H
