// Decides whether a config fits: the part that both kinds of kernel share.

#include "dnn/Schedule/Contract/Moments.h"
#include "dnn/Schedule/Contract/Output.h"
#include "dnn/Schedule/Contract/StreamK.h"
#include "dnn/Schedule/Contract/WaveLayout.h"
#include "dnn/Support/Error.h"

#include <numeric>

using namespace dnn;
using namespace dnn::contract;

int contract::laneGroupsK(const MmaInstruction &mma) {
  return mma.kind == MmaKind::MFMA ? 4 : mma.kind == MmaKind::WMMA12 ? 2 : 1;
}

int contract::panelFor(int lineBytes, int widest) {
  return std::gcd(lineBytes, widest);
}

llvm::Expected<Schedule> Scheduler::schedule(const ContractConfig &f) const {
  if (llvm::Error error = checkRanges(c, f))
    return error;
  Schedule schedule{
      f,
      {&c,
       {{c.operands[M].loops}, {c.operands[N].loops, f.pad_n, f.pad_n_loops}},
       {c.ordersK[f.k_order], f.pad_k, f.pad_k_loops},
       {f.tile_m, f.tile_n},
       f.tile_k,
       {f.cluster_m, f.cluster_n},
       f.split_k,
       f.band,
       bool(f.by_die),
       f.stream_k},
      {f.waves_m, f.waves_n}};
  if (Tiling &tiling = schedule.tiling; f.patch) {
    Axis &pixels = c.sumsSlides() ? tiling.axisK : tiling.axes[c.lhsSide()];
    Axis &taps = c.sumsSlides() ? tiling.axes[N] : tiling.axisK;
    if (llvm::Error error = Patch::create(c, f, pixels).moveInto(tiling.patch))
      return error;
    pixels.gap = tiling.patch->gap;
    llvm::erase_if(taps.loops,
                   [&](unsigned loop) { return tiling.patch->hasTap(loop); });
  }
  if (c.splitLoop && c.sizes[*c.splitLoop].isStatic() &&
      c.extents[*c.splitLoop] != f.split_k)
    return makeError(
        "expected split_k={0}, as the sum is already split, got {1}",
        c.extents[*c.splitLoop], f.split_k);
  if (int64_t steps = f.split_k > 1 ? schedule.tiling.mostSteps() : 1;
      f.split_k > steps)
    return makeError("split_k={0} exceeds the {1} steps of the sum", f.split_k,
                     steps);
  if (f.stream_k)
    if (llvm::Error error = StreamK::check(schedule.tiling))
      return error;

  if (llvm::Error error = c.usesWarpgroups() ? scheduleWarpgroups(schedule)
                                             : scheduleWaves(schedule))
    return error;
  if (schedule.threads > 1024)
    return makeError("a workgroup has at most 1024 threads, not {0}",
                     schedule.threads);

  if (f.moments)
    if (llvm::Error error = MomentSlots(schedule).check())
      return error;

  int &storeWidth = storeWidths[{f.pad_n, f.pad_n_loops, f.patch}];
  if (!storeWidth) {
    Tiling wide = schedule.tiling;
    wide.tile[N] = 64;
    storeWidth = widestStore(wide, c.usesWarpgroups() ? 8 : 4);
  }
  schedule.storeWidth = storeWidth;
  return schedule;
}

Schedule contract::makeFinalSchedule(const Contraction &c,
                                     const ContractConfig &fields) {
  Schedule schedule = llvm::cantFail(Scheduler(c).schedule(fields));
  if (!c.usesWarpgroups())
    chooseSwizzles(schedule);
  return schedule;
}

std::vector<int> Scheduler::analysisKey(const ContractConfig &f, Side side,
                                        std::vector<int> extra) {
  llvm::append_values(extra, side, f.tile_k, f.k_order, f.pad_k, f.pad_k_loops,
                      f.patch);
  if (side == N)
    llvm::append_values(extra, f.pad_n, f.pad_n_loops);
  return extra;
}

llvm::Error Scheduler::chooseCopy(Schedule &schedule, Side side,
                                  int threads) const {
  auto [known, isNew] = blocks.try_emplace(analysisKey(schedule.config, side));
  if (isNew)
    known->second = findCopyBlocks(schedule.tiling, side);
  std::optional<TileCopy> tileCopy =
      TileCopy::choose(schedule.tiling, side, known->second, threads);
  if (!tileCopy)
    return makeError("no way of copying divides a tile of {0} by {1}",
                     schedule.tiling.tile[side], schedule.tiling.tileK);
  schedule.pipelines[side].tileCopy = *tileCopy;
  return llvm::Error::success();
}

TileLayout Scheduler::layoutOf(const Schedule &schedule, Side side,
                               bool isKMajor) {
  int bytes = schedule.contraction().stagedBytes();
  int rows = schedule.tiling.rowsOf(side), k = schedule.tiling.depthOf(side);
  // One instruction's rows must be whole panels.
  return {isKMajor, isKMajor ? rows : k, (isKMajor ? k : rows) * bytes, bytes,
          panelFor((isKMajor ? k : schedule.share(side)) * bytes)};
}

llvm::Error Scheduler::layOutStages(Schedule &schedule, int alignment,
                                    int extraBytes, int available) {
  for (Side side : kSides) {
    OperandPipeline &pipeline = schedule.pipelines[side];
    pipeline.offset = schedule.stageBytes;
    pipeline.tapBytes = llvm::alignTo(pipeline.layout.bytes(), alignment);
    pipeline.pieceBytes = pipeline.tapBytes * schedule.tiling.copiesOf(side);
    schedule.stageBytes += pipeline.pieceBytes * schedule.contraction().pieces;
  }
  schedule.sharedBytes =
      schedule.stageBytes * schedule.config.stages + extraBytes;
  if (schedule.sharedBytes > available)
    return makeError("it needs {0} bytes of LDS, and {1} has {2}",
                     schedule.sharedBytes, schedule.contraction().target.name,
                     available);
  return llvm::Error::success();
}
