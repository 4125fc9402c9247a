// Builds the kernel op that copies an operand.

#include "OperandCopy.h"
#include "mlir/IR/TypeUtilities.h"

using namespace dnn;
using namespace dnn::contract;
using kernel::ViewAttr;

void OperandCopy::apply(kernel::ContractOp op, StringRef suffix) const {
  OpBuilder b(op);
  Value original = op->getOperand(operand);
  Type element = getElementTypeOrSelf(original);
  Value copy = kernel::AllocOp::create(b, op.getLoc(), element, view.getSpan());
  size_t rank = view.getSizes().size();
  ViewAttr whole = view.withMap(b.getMultiDimIdentityMap(rank));
  auto kernelOp = kernel::ReduceOp::create(
      b, op.getLoc(), kernel::Combiner::Sum, ValueRange(), original, copy,
      SmallVector<LoopRole>(rank, LoopRole::Parallel), view.getSizes(),
      {source, whole});
  kernelOp.setKernelName(op.getSymbol() + suffix.str());
  Block *block =
      b.createBlock(&kernelOp.getEpilogue(), {}, element, op.getLoc());
  kernel::YieldOp::create(b, op.getLoc(), block->getArgument(0));

  SmallVector<Attribute> views(op.getViews().getValue());
  views[operand] = view;
  op.setViewsAttr(b.getArrayAttr(views));
  op->setOperand(operand, copy);
}

double OperandCopy::estimateTime(const Contraction &c, double elements) const {
  return estimateLaunchTime(c.target) +
         elements * bytesOf(getElementTypeOrSelf(c.op->getOperand(operand))) /
             (c.target.memoryTBps * 1e6);
}

Contraction contract::withCopies(const Contraction &c,
                                 ArrayRef<OperandCopy> copies) {
  std::array<ViewAttr, 2> views;
  for (const Operand &operand : c.operands)
    views[operand.number] = operand.view;
  for (const OperandCopy &copy : copies)
    views[copy.operand] = copy.view;
  return llvm::cantFail(Contraction::analyze(c.op, c.target, views));
}

double contract::estimateLaunchTime(const Target &target) {
  // Only on NVIDIA does the next launch overlap this one.
  return target.isAMD() ? 3 : 1.2;
}
