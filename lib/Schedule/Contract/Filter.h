// Reorders a filter that no vector load can read, in a launch of its own.

#ifndef DNN_LIB_SCHEDULE_CONTRACT_FILTER_H
#define DNN_LIB_SCHEDULE_CONTRACT_FILTER_H

#include "OperandCopy.h"

namespace dnn::contract {

/// Backward data sums over a KCRS filter's K, R and S, between which lies C.
/// Every tile would gather and transpose those elements again, so it can pay to
/// put them in order once, in the workspace.
class FilterCopy {
public:
  enum Order : int { ChannelsLast = 1, TapsLast };

  /// The operand that is such a filter, if any. With `forChannels`, also one
  /// that is in the wrong order only for a sum with its channels innermost.
  static std::optional<Side> findFilter(const Contraction &c,
                                        bool forChannels = true);
  /// The highest order that `c` can take; 0 if it has no such filter.
  static int lastOrder(const Contraction &c);

  FilterCopy(const Contraction &c, Order order);

  /// The contraction that reads the copy. It is for analyses only.
  Contraction contraction() const;
  /// The cost model's guess for the launch, in microseconds.
  double estimateTime() const;
  /// Adds the kernel op that copies, and makes the op read its result.
  void apply() const;

private:
  const Contraction &c;
  OperandCopy copy;
};

} // namespace dnn::contract

#endif // DNN_LIB_SCHEDULE_CONTRACT_FILTER_H
