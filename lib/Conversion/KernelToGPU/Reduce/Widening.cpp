// Widens loaded bf16 values with the fewest PTX instructions.

#include "Transfers.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace dnn;
using namespace dnn::reduce;

void reduce::widenFromWords(KernelBuilder &b, Operation *kernel) {
  OpBuilder::InsertionGuard guard(b.ops);
  Type i32 = b.ops.getI32Type();
  kernel->walk([&](arith::ExtFOp widening) {
    Operation *source = widening.getIn().getDefiningOp();
    if (!source || !widening.getIn().getType().isBF16() ||
        !widening.getType().isF32() ||
        source->getName().getStringRef() != "vector.extract")
      return;
    Value halves = source->getOperand(0);
    int64_t lane =
        source->getAttrOfType<DenseI64ArrayAttr>("static_position")[0];
    b.ops.setInsertionPoint(widening);
    Value words =
        b.bitcast(halves, vectorOf(i32, widthOf(halves.getType()) / 2));
    Value word = b.slice(words, lane / 2);
    Value bits =
        lane % 2 ? Value(b.make<arith::AndIOp>(word, b.integer(i32, -65536)))
                 : b.make<arith::ShLIOp>(word, b.integer(i32, 16));
    widening.replaceAllUsesWith(b.bitcast(bits, widening.getType()));
    widening.erase();
  });
}
