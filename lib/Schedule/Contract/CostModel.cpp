// Guesses a schedule's time from the resources that a step and a tile occupy.

#include "CostModel.h"
#include "OperandCopy.h"
#include "dnn/Schedule/Contract/Moments.h"
#include "dnn/Schedule/Contract/StreamK.h"
#include "mlir/IR/TypeUtilities.h"

#include <cmath>

using namespace dnn;
using namespace dnn::contract;

double contract::overlapped(std::initializer_list<double> times,
                            double sharpness) {
  double sum = 0;
  for (double time : times)
    sum += std::pow(time, sharpness);
  return std::pow(sum, 1 / sharpness);
}

static double meanSteps(const Tiling &tiling) {
  const Contraction &c = *tiling.contraction;
  LoopPoint extents = tiling.typicalExtents();
  if (c.trims.empty())
    return double(
               ceilDiv(tiling.axisK.size(extents), tiling.tileK).constant()) /
           tiling.splits;
  Tiling whole = tiling;
  whole.splits = 1;
  whole.byDie = false;
  int64_t samples = std::min<int64_t>(c.volume(c.batchLoops), 16);
  double total = 0;
  IndexContext context;
  for (int64_t number = 0; number < samples; ++number)
    total += Tile(whole, context, extents, number).steps.constant();
  return total / samples / tiling.splits;
}

Job::Job(const Tiling &tiling)
    : count(tiling.streamWorkgroups), tileSteps(meanSteps(tiling)),
      steps(tileSteps) {
  LoopPoint extents = tiling.typicalExtents();
  if (!count) {
    count = tiling.tileCount(extents).constant() * tiling.clusterSize();
    (tiling.splits > 1 ? partials : epilogues) = 1;
    return;
  }
  StreamK streamK(tiling, extents);
  epilogues = streamK.rounds.constant();
  steps = (streamK.rounds * streamK.steps + streamK.share).constant();
  partials = streamK.steps % streamK.share == 0 ? 1 : 2;
}

/// That of stream-K's second launch.
static double estimateJoinTime(const Tiling &tiling) {
  const Target &target = tiling.contraction->target;
  StreamK streamK(tiling, tiling.typicalExtents());
  Index slots = streamK.countSlots() + streamK.leftovers / 2;
  double bytes = 4.0 * streamK.offsetOf(slots, 0, 0, 0, 0).constant();
  return estimateLaunchTime(target) + bytes / (target.memoryTBps * 1e6);
}

Traffic contract::trafficOf(const Contraction &c, int outputBytes) {
  double outputs = c.volume(c.batchLoops) * c.volume(c.operands[M].loops) *
                   c.volume(c.operands[N].loops);
  double bytes =
      std::min<double>(outputs, c.outputView.getSpan().typical()) * outputBytes;
  for (const Operand &operand : c.operands)
    bytes += operand.typicalView.getSpan().constant() * bytesOf(operand.type);
  return {outputs, bytes};
}

double contract::leastTime(const Contraction &c) {
  auto [outputs, bytes] =
      trafficOf(c, bytesOf(getElementTypeOrSelf(c.op.getOutputs().front())));
  double cycles = c.products * outputs * c.volume(c.ordersK.front()) /
                  c.mma.rate / c.target.computeUnits;
  // Stride phases have about half of their taps.
  cycles /= c.trims.empty() ? 1 : 2;
  return std::max(cycles / c.target.clockGHz / 1e3,
                  bytes / c.target.memoryTBps / 2e6);
}

namespace {

/// Bytes that L2 gives one CU in a cycle, and takes from it.
constexpr double kL2Read = 42, kL2Write = 24;
/// Cycles from a global load to its data.
constexpr double kLoadLatency = 900;
constexpr double kLaunchMicroseconds = 1.5;

/// Cycles of one CU for a part of a tile's work.
struct Cost {
  /// Of the busiest unit: what more resident workgroups cannot hide.
  double busy;
  /// From start to end, if nothing else runs.
  double latency;
};

Cost stepCost(const Schedule &schedule) {
  const Contraction &c = schedule.contraction();
  const Tiling &tiling = schedule.tiling;
  const Target &target = c.target;
  double matrix =
      double(tiling.tile[M]) * tiling.tile[N] * tiling.tileK / c.mma.rate;

  double l2 = 0, issue = 0, cache = 0;
  for (const OperandPipeline &pipeline : schedule.pipelines) {
    l2 += pipeline.tileCopy.sectorBytes / kL2Read;
    issue += pipeline.tileCopy.issueCycles;
    cache += pipeline.tileCopy.cacheCycles;
  }

  // Lanes that share a row receive it two at a time. Narrow reads use half the
  // banks' width.
  int repeats = schedule.share(M) / c.mma.m + schedule.share(N) / c.mma.n;
  double reads = double(schedule.mmaWaves()) * repeats * target.waveSize *
                 tiling.tileK * c.sharedBytes() / (4.0 * target.ldsBanks) / 2;
  if (schedule.readWidth * c.stagedBytes() < 16)
    reads *= 1.5;
  double arithmetic = matrix + issue;
  // A step is unrolled, and a long one outgrows the instruction cache.
  if (schedule.share(M) * schedule.share(N) * tiling.tileK >
      2048 * target.waveSize)
    arithmetic *= 1.1;
  double spread = double(target.simdsPerCU) /
                  std::min(schedule.mmaWaves(), target.simdsPerCU);
  return {overlapped({arithmetic + 0.1 * reads, l2, reads + cache, issue}),
          std::max(matrix * spread + reads / 2, kLoadLatency) + issue * spread +
              cache / 2 + (schedule.config.stages == 1 ? 120 : 60)};
}

Cost epilogueCost(const Schedule &schedule, int outputBytes) {
  const Contraction &c = schedule.contraction();
  double elements = schedule.tiling.tile[M] * schedule.tiling.tile[N];
  double busy = elements * outputBytes / kL2Write / 2;
  if (schedule.tiling.splits == 1)
    busy =
        std::max(busy, elements / schedule.storeWidth / c.target.waveSize * 4);
  // A new workgroup also waits for its first loads.
  return {busy, busy + 2 * kLoadLatency};
}

} // namespace

/// Padding that suits the typical length of a dynamic axis wastes half a unit
/// at others. The two count alike.
static double paddingRisk(const Tiling &tiling) {
  double risk = 1;
  for (const Axis &axis : {tiling.axisK, tiling.axes[N]})
    if (Size length = tiling.contraction->sizeOf(
            ArrayRef(axis.loops).take_back(axis.paddedLoops));
        !length.isStatic())
      risk *= std::max((length.typical() + axis.padding / 2.0) /
                           llvm::alignTo(length.typical(), axis.padding),
                       1.0);
  return std::sqrt(risk);
}

/// For the wave kernel on sm_90, which only multiplies f32 by FMA.
static double estimateFmaTime(const Schedule &schedule) {
  const Contraction &c = schedule.contraction();
  const Tiling &tiling = schedule.tiling;
  const Target &target = c.target;
  int outputBytes =
      tiling.splits > 1
          ? 4
          : bytesOf(getElementTypeOrSelf(c.op.getOutputs().front()));
  Job job(tiling);
  double ends = job.epilogues + job.partials;
  Cost step = stepCost(schedule), end = epilogueCost(schedule, outputBytes);
  double busy = overlapped({job.steps * step.busy, ends * end.busy}, 2);
  double latency = job.steps * step.latency + ends * end.latency;

  // The busiest CU works its jobs off in rounds of as many as are resident.
  int64_t perCU = llvm::divideCeil(job.count, target.computeUnits);
  auto round = [&](int64_t count) {
    return count ? overlapped({count * busy, latency}, 4) : 0;
  };
  int64_t rounds = perCU / schedule.resident;
  double cycles =
      rounds * round(schedule.resident) + round(perCU % schedule.resident);

  auto [outputs, bytes] = trafficOf(c, outputBytes);
  double bytesPerMicrosecond = target.memoryTBps * 1e6;
  double time = kLaunchMicroseconds +
                overlapped({(cycles + kLoadLatency) / target.clockGHz / 1e3,
                            bytes / bytesPerMicrosecond},
                           4);
  if (tiling.splits > 1)
    time +=
        kLaunchMicroseconds + tiling.splits * outputs * 4 / bytesPerMicrosecond;
  return time;
}

double contract::estimateTime(const Schedule &schedule) {
  const Contraction &c = schedule.contraction();
  double time = paddingRisk(schedule.tiling) *
                (c.target.isAMD()     ? estimateGfxTime(schedule)
                 : c.usesWarpgroups() ? estimateWarpgroupTime(schedule)
                                      : estimateFmaTime(schedule));
  if (schedule.config.stream_k)
    time += estimateJoinTime(schedule.tiling);
  if (!c.op.getMoments())
    return time;
  return time + (schedule.config.moments ? MomentSlots(schedule).estimateTime()
                                         : MomentSlots::estimateReadTime(c));
}
