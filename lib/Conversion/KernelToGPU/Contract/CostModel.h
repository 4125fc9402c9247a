// What the cost models of the two kinds of kernel have in common.

#ifndef DNN_LIB_CONTRACT_COSTMODEL_H
#define DNN_LIB_CONTRACT_COSTMODEL_H

#include "Plan.h"

namespace dnn::contract {

/// The time of work that runs side by side, and never overlaps perfectly: close
/// to the longest, the more so the sharper.
double overlapped(std::initializer_list<double> times, double sharpness = 5);

/// The steps of an average tile.
double meanSteps(const Tiling &tiling);

struct Traffic {
  /// The sums formed, and the bytes that must pass through memory.
  double outputs, bytes;
};
Traffic trafficOf(const Contraction &c, int outputBytes);

/// A factor for a gfx plan's time.
double gfxPreference(const Plan &plan);

/// In microseconds.
double estimateWarpgroupTime(const Plan &plan);

} // namespace dnn::contract

#endif // DNN_LIB_CONTRACT_COSTMODEL_H
