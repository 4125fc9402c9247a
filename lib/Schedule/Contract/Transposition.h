// Copies a convolution's images with their channels last, in launches of their
// own.

#ifndef DNN_LIB_SCHEDULE_CONTRACT_TRANSPOSITION_H
#define DNN_LIB_SCHEDULE_CONTRACT_TRANSPOSITION_H

#include "OperandCopy.h"

namespace dnn::contract {

/// In NCHW, short or strided rows hold no aligned vectors, and each tile that
/// needs a pixel gathers it again. Where many tiles do, it pays to do that
/// once, into the workspace.
class Transposition {
public:
  explicit Transposition(const Contraction &c);

  /// Whether any operand is such an image.
  bool isPossible() const { return !copies.empty(); }
  /// The contraction that reads the copies. It is for analyses only.
  Contraction contraction() const;
  /// The cost model's guess for the launches, in microseconds.
  double estimateTime() const;
  /// Adds the kernel ops that copy, and makes the op read their results.
  void apply() const;

private:
  const Contraction &c;
  SmallVector<OperandCopy, 2> copies;
};

} // namespace dnn::contract

#endif // DNN_LIB_SCHEDULE_CONTRACT_TRANSPOSITION_H
