// Evaluates views symbolically, to address them and to find their vector
// widths.

#include "dnn/Codegen/Access.h"
#include "dnn/Dialect/Kernel/KernelOps.h"

using namespace dnn;

Access dnn::access(kernel::ViewAttr view, ArrayRef<Index> loops) {
  Access result{view.getOffset(), {}};
  for (auto [expression, size, stride] : llvm::zip(
           view.getMap().getResults(), view.getSizes(), view.getStrides())) {
    Index coordinate = evaluate(expression, loops);
    // The only valid coordinate of a unit axis is 0, whatever its stride.
    if (size > 1)
      result.offset += coordinate * stride;
    result.valid &= Predicate::inRange(coordinate, size);
  }
  return result;
}

Run dnn::runAlong(kernel::ViewAttr view, ArrayRef<int64_t> extents,
                  unsigned loop, int maxWidth) {
  IndexContext context;
  SmallVector<Index> point;
  for (int64_t extent : extents)
    point.push_back(context.variable(0, extent - 1));

  Run run{0};
  Index position = point[loop], offset = access(view, point).offset;
  for (auto [atom, factor] : offset.terms()) {
    if (Index(*atom) == position && run.stride == 0)
      run.stride = factor;
    else if (Index(*atom).uses(position))
      run.stride = -1;
  }

  for (int width = 2; width <= maxWidth && extents[loop] % width == 0;
       width *= 2) {
    Index start = context.variable(0, extents[loop] / width - 1) * width;
    point[loop] = start;
    Access first = access(view, point);
    bool whole = run.whole * 2 == width;
    for (int i = 1; i < width; ++i) {
      point[loop] = start + i;
      Access next = access(view, point);
      if (next.offset != first.offset + i)
        return run;
      whole &= next.valid == first.valid;
    }
    run.adjacent = width;
    if (whole)
      run.whole = width;
    if (whole && first.offset.isMultipleOf(width))
      run.aligned = width;
  }
  return run;
}
