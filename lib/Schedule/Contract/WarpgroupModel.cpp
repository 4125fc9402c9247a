// The cost model of the warpgroup kernel. Times are in cycles. The constants
// are a least-squares fit to the times in the log of `dnn-gen tune` on
// bench/workloads.

#include "../Instructions.h"
#include "CostModel.h"
#include "mlir/IR/TypeUtilities.h"

using namespace dnn;
using namespace dnn::contract;

namespace {

/// What one step asks of the units that bring its tiles in.
struct Supply {
  double l2Bytes = 0, issue = 0, cache = 0;
  /// The copy engine's time for lines, and for whole boxes.
  double lines = 0, boxes = 0;
  /// A producer's time beyond issuing.
  double stalls = 0;
};

Supply supplyOf(const Schedule &schedule) {
  Supply supply;
  bool registers = false;
  for (Side side : kSides) {
    const OperandPipeline &pipeline = schedule.pipelines[side];
    const TileLayout &layout = pipeline.layout;
    if (pipeline.map) {
      int sharers = schedule.tiling.cluster[1 - side];
      double narrow = layout.panelBytes == 32   ? 2.6
                      : layout.panelBytes == 64 ? 1.07
                                                : 1;
      int copies = schedule.tiling.copiesOf(side);
      supply.l2Bytes +=
          copies * layout.bytes() * narrow * (sharers > 1 ? 0.68 : 1);
      supply.lines += copies * layout.panels() * layout.lines *
                      (pipeline.map->im2col ? 1.55 : 1.87) / sharers;
      supply.boxes += copies * layout.panels() * 85;
      continue;
    }
    const TileCopy &tileCopy = pipeline.tileCopy;
    int loads = tileCopy.slots() * tileCopy.block.loads;
    supply.l2Bytes += 1.19 * tileCopy.sectorBytes;
    supply.issue += tileCopy.issueCycles;
    supply.cache += tileCopy.cacheCycles;
    supply.stalls += pipeline.direct ? 10.4 * loads
                                     : 3.8 * loads + tileCopy.sectorBytes / 105;
    registers |= !pipeline.direct;
  }
  // Registers hold one step, so its loads' latency is paid in full.
  supply.stalls += registers ? 870 : 0;
  return supply;
}

} // namespace

double contract::estimateWarpgroupTime(const Schedule &schedule) {
  const Contraction &c = schedule.contraction();
  const Tiling &tiling = schedule.tiling;
  const ContractConfig &f = schedule.config;
  Job job(tiling);
  double elements = f.tile_m * f.tile_n * tiling.columnTaps();

  // A step keeps the CU busy for its most loaded unit, and lasts longer if its
  // producer or its ring cannot keep up.
  Supply supply = supplyOf(schedule);
  int depth = c.products * f.tile_k * tiling.taps();
  double matrix = elements * depth / c.mma.rate;
  double reads = f.tile_m / 64.0 * f.waves_n * (64 + schedule.columns()) *
                 depth * c.stagedBytes() / 128;
  double l2BytesPerCycle = 4 * job.count < 3 * c.target.computeUnits ? 63 : 47;
  double stepBusy = overlapped({matrix, supply.l2Bytes / l2BytesPerCycle,
                                1.35 * reads + 1.3 * supply.cache, supply.issue,
                                supply.lines, 0.75 * supply.boxes});
  double produce = (1.15 * supply.issue + 0.38 * supply.cache + supply.boxes +
                    supply.stalls) /
                   f.producers * (1 + 0.03 * schedule.mmaWaves());
  // Pieces wait for each step's sums, and add them up.
  double idle =
      (schedule.mmaWaves() == 1 ? 60 : 20) +
      (c.pieces > 1 ? (150 + elements / 64) / schedule.mmaWaves() : 0);
  double step = overlapped(
      {stepBusy, produce, (1530 + matrix) / (f.stages - 1), matrix + idle});

  int outputBytes =
      f.split_k > 1 ? 4
                    : bytesOf(getElementTypeOrSelf(c.op.getOutputs().front()));
  double stores = elements * outputBytes / 30;
  if (schedule.storeWidth < 8)
    stores = std::max(stores, 5.6 * elements / schedule.storeWidth / 32);
  stores = job.epilogues * stores + job.partials * elements * 4 / 30;
  double steps = job.steps;
  // The stores hide a few instructions of the epilogue, and another workgroup's
  // products hide the others. One warp alone issues in every other cycle.
  // After a short sum, the small tiles that this favours measure slower.
  double arithmetic =
      steps * depth < 512
          ? 0
          : job.epilogues * elements / 128 *
                std::max(countInstructions(c.op.getEpilogue()) - 4, 0.0);
  double tileBusy = std::max(steps * stepBusy, arithmetic) + 1.5 * stores,
         tile = steps * step + stores + 210 * (job.epilogues + job.partials) +
                arithmetic * (1 + 1.0 / schedule.mmaWaves());

  // The busiest CU works its jobs off in rounds of as many as are resident.
  int64_t perCU = llvm::divideCeil(job.count, c.target.computeUnits),
          rounds = perCU / f.resident;
  auto round = [&](int64_t count) {
    return count ? overlapped({count * tileBusy, tile}, 20) : 0;
  };
  double cycles = rounds * round(f.resident) + round(perCU % f.resident) +
                  (tiling.clusterSize() > 1 ? 835 : 710);
  // The other order of the sum strides through memory.
  cycles *= f.k_order ? 1.05 : 1;
  // A patch's long steps overlap better, but threads must transpose it.
  if (f.patch && !c.sumsSlides())
    cycles *= (schedule.pipelines[tiling.patch->side].map ? 0.85
               : c.pieces > 1                             ? 0.9
                                                          : 1.2) *
              (f.resident > 1 ? 1.08 : 1) * (f.stages == 2 ? 1.04 : 1);

  auto [outputs, bytes] = trafficOf(c, outputBytes);
  constexpr double staysInL2 = 25e6;
  double bytesPerMicrosecond =
      c.target.memoryTBps * 1e6 * (bytes < staysInL2 ? 2 : 1);
  double time = 0.7 + overlapped({cycles / c.target.clockGHz / 1e3,
                                  bytes / bytesPerMicrosecond},
                                 4);
  return time + (f.split_k > 1 ? 0.83 + f.split_k * outputs * 4 / 2.9e6 : 0);
}
