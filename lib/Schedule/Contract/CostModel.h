// The cost models of each kind of kernel, and the search that they steer.

#ifndef DNN_LIB_SCHEDULE_CONTRACT_COSTMODEL_H
#define DNN_LIB_SCHEDULE_CONTRACT_COSTMODEL_H

#include "dnn/Schedule/Contract/Schedule.h"

namespace dnn::contract {

/// The time of work that runs side by side, and never overlaps perfectly: close
/// to the longest, the more so the sharper.
double overlapped(std::initializer_list<double> times, double sharpness = 5);

/// What the busiest workgroup is given at once: a tile, or with stream-K all
/// its tiles and segments.
struct Job {
  explicit Job(const Tiling &tiling);
  /// The jobs in all; and the steps of an average tile, and of a job.
  int64_t count;
  double tileSteps, steps;
  /// How often it stores outputs, and how often sums for a later launch.
  double epilogues = 0, partials = 0;
};

struct Traffic {
  /// The sums formed, and the bytes that must pass through memory.
  double outputs, bytes;
};
Traffic trafficOf(const Contraction &c, int outputBytes);

/// In microseconds. No schedule takes less than `leastTime`.
double leastTime(const Contraction &c);
double estimateGfxTime(const Schedule &schedule);
double estimateWarpgroupTime(const Schedule &schedule);

/// The cost model's guess, in microseconds.
double estimateTime(const Schedule &schedule);

/// The legal fields that are worth trying, each with its estimate.
std::vector<std::pair<double, ContractConfig>>
searchSchedules(const Contraction &c, const Scheduler &scheduler,
                bool onlyPatches);

} // namespace dnn::contract

#endif // DNN_LIB_SCHEDULE_CONTRACT_COSTMODEL_H
