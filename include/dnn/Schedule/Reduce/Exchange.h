// An elementwise kernel that transposes through LDS.

#ifndef DNN_SCHEDULE_REDUCE_EXCHANGE_H
#define DNN_SCHEDULE_REDUCE_EXCHANGE_H

#include "dnn/Schedule/Reduce/Nest.h"
#include "dnn/Target/Target.h"

namespace dnn::reduce {

/// The output's contiguous loop gives a matrix its columns, and all other loops
/// its rows, in the input's order. A workgroup reads a tile with its lanes
/// along the rows, and writes it with its lanes along the columns. So both
/// touch whole cache lines, however short or odd the input's planes are.
struct Exchange {
  static constexpr int kThreads = 256;

  /// For a nest of one input and one output that are contiguous along different
  /// loops.
  static std::optional<Exchange> find(const Nest &nest);

  /// The one config that asks for it.
  ReduceConfig getConfig() const;
  /// In microseconds.
  double estimateTime(const Nest &nest, const Target &target) const;
  int tileRows() const { return kThreads / chunks * height; }

  unsigned columnLoop = 0;
  /// Outermost first.
  SmallVector<unsigned> rowLoops;
  /// A thread reads `height` rows of one chunk, which is `width` columns and 16
  /// bytes. A tile is so many chunks wide.
  int height = 1, width = 1, chunks = 1;
};

} // namespace dnn::reduce

#endif // DNN_SCHEDULE_REDUCE_EXCHANGE_H
