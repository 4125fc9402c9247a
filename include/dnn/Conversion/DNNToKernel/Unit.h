// One call of a unit, as the rewrites into kernel forms see it.

#ifndef DNN_CONVERSION_DNNTOKERNEL_UNIT_H
#define DNN_CONVERSION_DNNTOKERNEL_UNIT_H

#include "dnn/Support/LLVM.h"
#include "mlir/IR/AffineExpr.h"
#include "mlir/IR/Builders.h"

namespace dnn {
struct ConvProblem;
namespace kernel {
class ViewAttr;
} // namespace kernel

/// A tensor in a flat buffer. Its view ops have been folded into the strides,
/// so a broadcast axis has its full extent and stride 0.
struct TensorBuffer {
  Value memref;
  /// In logical order; an open batch has its largest extent.
  SmallVector<int64_t> shape, strides;
  int64_t offset = 0;
  std::optional<unsigned> batchAxis;

  Type getElementType() const;
  /// The view that reads axis i at `coordinates[i]`, within the shape's bounds.
  kernel::ViewAttr getView(unsigned numLoops,
                           ArrayRef<AffineExpr> coordinates) const;
};

/// An anchor op with the elementwise ops fused around it, on buffers. A rewrite
/// turns it into kernel forms, and into kernel.allocs if it needs several.
///
/// The regions work on scalars. They take elements in their buffers' types and
/// compute with floats widened to f32.
struct Unit {
  /// The dnn op, inside the unit's function; null if all ops are elementwise.
  Operation *anchor = nullptr;
  /// One for each operand of the anchor. For dnn.reduce and dnn.loss they are
  /// instead the prologue's inputs: any number, of the shape of `x`.
  SmallVector<TensorBuffer, 2> operands;
  /// These have the shape of the anchor's results.
  SmallVector<TensorBuffer, 2> epilogueInputs, outputs;
  /// The unit's func.func.
  Operation *function = nullptr;
  /// 0 if no batch is open.
  int64_t maxBatch = 0;

  /// From an element of each of `operands`, computes one of each operand of the
  /// anchor, in the accumulator type. Only for dnn.reduce and dnn.loss.
  SmallVector<Value> emitPrologue(OpBuilder &builder,
                                  ValueRange elements) const;

  /// From an element of each result of the anchor and of `epilogueInputs`,
  /// computes one of each of `outputs`, rounded to its type. A result comes in
  /// the accumulator type, or as an integer of any width (sign-extended if
  /// narrower than the op's); one that has no uses may be null.
  SmallVector<Value> emitEpilogue(OpBuilder &builder, ValueRange results,
                                  ValueRange elements) const;

  /// Gives `form` the unit's key, and marks the loop over the open batch. Every
  /// form passes through here.
  void finish(Operation *form, std::optional<unsigned> openLoop) const;

  Location getLoc() const;

  /// The values that `operands` and `epilogueInputs` hold.
  SmallVector<Value, 2> operandValues, epilogueValues;
};

/// Converts a float to another float type, or an integer, as signed, to another
/// width.
Value convertScalar(OpBuilder &builder, Location loc, Value value, Type type);

// The rewrites. Each builds at the builder's place, and diagnoses its failure.

/// The options of `convert-dnn-to-kernel` of the same names.
struct ContractOptions {
  int64_t packedChannels;
  bool joinPhases;
};

/// Convolutions and GEMM, into kernel.contract.
void rewriteAsContract(OpBuilder &builder, const Unit &unit,
                       ContractOptions options);
/// Whether `conv` has too few channels in a group to be a contraction.
bool suitsReduceForm(const ConvProblem &conv);
/// Everything else, and the convolutions that suit it, into kernel.reduce.
LogicalResult rewriteAsReduce(OpBuilder &builder, const Unit &unit);

} // namespace dnn

#endif // DNN_CONVERSION_DNNTOKERNEL_UNIT_H
