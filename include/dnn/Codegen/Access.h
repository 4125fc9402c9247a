// What a view addresses at a symbolic point of its loop nest.

#ifndef DNN_CODEGEN_ACCESS_H
#define DNN_CODEGEN_ACCESS_H

#include "dnn/Codegen/Index.h"

namespace dnn {
namespace kernel {
class ViewAttr;
} // namespace kernel

struct Access {
  /// In elements.
  Index offset;
  /// Whether the point is within the view's bounds.
  Predicate valid;
};

Access access(kernel::ViewAttr view, llvm::ArrayRef<Index> loops);

/// How neighbouring points along one loop lie in memory. Each width is a power
/// of two that divides the loop's extent, for runs that start at its multiples.
struct Run {
  /// The distance between neighbours, in elements; -1 if it varies.
  int64_t stride;
  /// This many are adjacent in memory.
  int adjacent = 1;
  /// This many are also in or out of bounds together.
  int whole = 1;
  /// This many are also aligned to their size, so one vector access is legal.
  int aligned = 1;
};

Run runAlong(kernel::ViewAttr view, llvm::ArrayRef<int64_t> extents,
             unsigned loop, int maxWidth);

} // namespace dnn

#endif // DNN_CODEGEN_ACCESS_H
