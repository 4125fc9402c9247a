// Guesses a wave kernel's time on gfx, as the emulator's timing model would
// give it, from the schedule alone. docs/performance-gfx.md says how the
// constants were fitted, and how well.

#include "CostModel.h"
#include "dnn/Schedule/Contract/WaveLayout.h"
#include "mlir/IR/TypeUtilities.h"

#include <cmath>

using namespace dnn;
using namespace dnn::contract;

namespace {

/// Registers beyond the schedule's count, and how many either way.
constexpr int kMoreRegisters = -6, kRegisterDoubt = 15;
/// Weights of the counts of a step.
constexpr double kReads = 0.73, kNarrowReads = 1.35, kPatchReads = 2.35,
                 kStores = 0.69, kPaddedStores = 2.59, kPartLines = 1.08,
                 kDirectIssue = 0.66;
/// How much each keeps the unit busy.
constexpr double kVectorBesideMfma = 0.76, kVectorInTurn = 0.83,
                 kAddress = 0.66, kL1 = 1.46, kL2 = 0.52,
                 kInterleavedBusy = 1.06, kDirectStep = 0.94,
                 kStaggeredBusy = 0.9;
/// How much each delays a lone workgroup, and with ping-pong a phase.
constexpr double kSerialMatrix = 0.72, kSerialLds = 1.08, kSerialVector = 0.9,
                 kSerialAddress = 0.37, kInterleavedMoves = 0.76,
                 kDirectLatency = 0.62, kLonelyWaves = 1.11, kPhaseLds = 0.4,
                 kPhaseVector = 1.3, kPhaseAddress = 0.67;
/// Cycles; but the latency of a split's sum is in microseconds.
constexpr double kLoadLatency = 349, kBarriers = 338, kPhase = 38,
                 kMovingPhase = 278, kStart = 1350, kStaggeredStart = 2050,
                 kSumLatency = 0.73;
/// Weights of an output's costs.
constexpr double kOutputL2 = 0.64, kOutputAddress = 2.43, kOutputVector = 2.2;
/// Of the bytes that must miss L2; and of all that L2 is asked for, the shares
/// that miss it, and the Infinity Cache, although they need not.
constexpr double kFar = 0.92, kL2Leak = 0.023, kCacheLeak = 0.0022;
/// What the other weights leave unexplained.
constexpr double kPatchOnCdna4 = 1.15, kShortStaggeredRing = 1.18,
                 kStreamK = 1.03;
/// As in the timing model.
constexpr double kLdsOnRdna3 = 1.75;
/// See overlapped().
constexpr double kStepSharpness = 3.75, kRoundSharpness = 2.94,
                 kStaggeredSharpness = 9, kMemorySharpness = 3.13;

constexpr double kLaunchMicroseconds = 2.1, kMiB = 1 << 20;

/// What the table of targets lacks, for the chips whose names start so.
struct Board {
  StringRef name;
  /// For each die; and for each CU and cycle.
  double l2MiB, l2Bytes;
  /// The Infinity Cache, and the bandwidths as shares of the advertised one.
  double cacheMiB, cacheRate, memoryRate;
  /// How much busy matrix units slow the clock.
  double throttle;
};
// clang-format off
constexpr Board kBoards[] = {
    {"gfx942",  4, 43.8, 256, 2.00, 0.755, 0.42}, {"gfx950",  4, 61.6, 256, 1.45, 0.755, 0.25},
    {"gfx90a",  8, 27.7,   0, 0.85, 0.85,  0.15}, {"gfx9",    4, 23.5,   0, 0.85, 0.85,  0.15},
    {"gfx1030", 4, 32,   128, 2.98, 0.85,  0.15}, {"gfx1100", 6, 32,    96, 2.98, 0.85,  0.15},
    {"gfx1201", 8, 36,    64, 3.28, 0.85,  0.33}, {"gfx",     2, 32,    32, 2.98, 0.85,  0.15}};
// clang-format on

/// Cycles are those of a *unit* of four SIMDs: a CU, or on RDNA two.
class Model {
public:
  explicit Model(const Schedule &schedule)
      : schedule(schedule), f(schedule.config), tiling(schedule.tiling),
        c(schedule.contraction()), target(c.target),
        board(*llvm::find_if(
            kBoards, [&](auto &b) { return target.name.starts_with(b.name); })),
        halves(4 / target.simdsPerCU),
        units(std::max<int>(target.computeUnits / halves, 1)),
        waves(schedule.mmaWaves()), turn(target.waveSize == 64 ? 1 : 0.25),
        job(tiling), steps(job.tileSteps) {
    LoopPoint extents = tiling.typicalExtents();
    tiles = tiling.tileCount(extents).constant();
    for (Side side : kSides)
      tilesAlong[side] = tiling.tilesAlong(side, extents).constant();
    perUnit = std::ceil(double(job.count) / units);
    outputBytes = bytesOf(getElementTypeOrSelf(c.op.getOutputs().front()));
    outputs = trafficOf(c, 0).outputs;
    countStep();
  }

  /// LLVM's use of registers is known only roughly, and it may decide how many
  /// workgroups are resident.
  double estimate() const {
    int registers = schedule.registers + kMoreRegisters;
    for (const OperandPipeline &pipeline : schedule.pipelines)
      if (!pipeline.direct)
        registers +=
            pipeline.tileCopy.slots() * pipeline.tileCopy.block.registers * 0.4;
    double few = residentWith(registers + kRegisterDoubt),
           many = residentWith(registers - kRegisterDoubt);
    double time =
        few == many ? timeWith(few) : (timeWith(few) + timeWith(many)) / 2;
    if (tiling.splits == 1)
      return time;
    double partials = outputs * 4 * tiling.splits;
    return time + kLaunchMicroseconds + kSumLatency +
           (partials + outputs * outputBytes) / bytesPerMicrosecond() /
               (partials < 0.7 * board.cacheMiB * kMiB ? board.cacheRate
                                                       : board.memoryRate);
  }

private:
  double bytesPerMicrosecond() const { return target.memoryTBps * 1e6; }
  /// Without a second workgroup. The timing model shows little of it in a
  /// patch.
  bool hidesLatency() const { return f.ping_pong && !f.patch; }
  /// For a byte from L2, which the busy units share.
  double l2Cycles() const {
    return job.count / perUnit / (board.l2Bytes * target.computeUnits);
  }

  /// What one workgroup's step asks of each part of a unit.
  void countStep() {
    matrix = double(c.products) * tiling.tile[M] * tiling.tile[N] *
             tiling.tileK * tiling.taps() / c.mma.rate / halves;
    double bankBytes = 4.0 * target.ldsBanks * halves, stores = 0;
    int transposed = 0;
    for (Side side : kSides) {
      const OperandPipeline &pipeline = schedule.pipelines[side];
      const CopyBlock &block = pipeline.tileCopy.block;
      int blocks =
          tiling.rowsOf(side) / block.rows * (tiling.tileK / block.sizeK);
      double busyWaves = double(blocks) / target.waveSize;
      vector += (pipeline.tileCopy.slots() * waves + std::ceil(busyWaves)) / 2 *
                block.instructions * turn;
      stores += blocks * block.stores() *
                std::max(block.storeWidth * c.stagedBytes(), 4) / bankBytes *
                (pipeline.layout.canSwizzle() ? 1 : kPaddedStores);
      address +=
          busyWaves / halves *
          std::max(block.cacheLines, block.loads * target.waveSize / 4.0);
      // The rest of a line has often left L1 when the next step wants it.
      l2Bytes +=
          blocks * (block.sectorBytes +
                    kPartLines * std::min(block.lineBytes - block.sectorBytes,
                                          block.sectorBytes));
      transposed += !block.isKMajor && c.mma.kind != MmaKind::Lanewise;
    }
    reads = waves * WaveLayout(schedule).readCount();
    int width = std::min(schedule.readWidth * c.stagedBytes(), 16);
    lds = kReads * reads * target.waveSize * width / bankBytes *
              (width < 16 ? kNarrowReads : 1) * (1 - transposed / 4.0) *
              (f.patch ? kPatchReads : 1) +
          kStores * stores * (f.direct ? 0.5 : 1);
    lds *= target.name.starts_with("gfx11") ? kLdsOnRdna3 : 1;
    vector *= f.direct ? kDirectIssue : 1;
  }

  /// Of the busiest part: what more resident workgroups cannot hide.
  double stepBusy() const {
    // Outside CDNA, products and other instructions take turns.
    double arithmetic =
        matrix + (c.mma.kind == MmaKind::MFMA
                      ? kVectorBesideMfma * vector
                      : kVectorInTurn * (vector + reads * turn));
    return overlapped({arithmetic, lds, kAddress * address,
                       kL1 * l2Bytes / 64 / halves, kL2 * l2Bytes * l2Cycles(),
                       vector},
                      kStepSharpness) *
           (f.interleave ? kInterleavedBusy
            : f.direct   ? kDirectStep
                         : 1) *
           (hidesLatency() ? kStaggeredBusy : 1);
  }

  /// From start to end, if nothing else runs.
  double stepLatency() const {
    double wait = kLoadLatency;
    if (f.direct)
      wait *= kDirectLatency / std::clamp<double>(steps, 1, f.stages - 1);
    if (f.ping_pong)
      return overlapped({matrix + kPhase * tiling.taps(),
                         kPhaseLds * lds + kPhaseVector * vector +
                             kPhaseAddress * address +
                             kMovingPhase * tiling.taps(),
                         wait},
                        6);
    double spread = 4.0 / std::min(waves, 4);
    double moves = kSerialLds * lds + kSerialVector * vector * spread +
                   kSerialAddress * address;
    return (overlapped({kSerialMatrix * matrix * spread, wait}, 4) +
            moves * (f.interleave ? kInterleavedMoves : 1) + kBarriers) *
           (f.direct ? kDirectStep : 1);
  }

  double storeTime(bool isSplit) const {
    double elements = tiling.tile[M] * tiling.tile[N];
    const Loops &columns = c.operands[N].loops;
    double apart = isSplit || columns.empty()
                       ? 1
                       : std::clamp<int64_t>(
                             c.strideOf(c.outputView, columns.back()), 1, 4);
    return overlapped({kOutputL2 * elements * (isSplit ? 4 : outputBytes) *
                           apart * l2Cycles(),
                       kOutputAddress * elements /
                           (isSplit ? 4 : schedule.storeWidth) / 4 / halves,
                       kOutputVector * elements / target.waveSize * turn},
                      3);
  }

  double residentWith(int registers) const {
    int onSimd = std::min<int>(
        target.maxWavesPerSimd,
        target.registerPool /
            llvm::alignTo(std::clamp(registers, 1, target.maxRegisters),
                          target.registerGranule));
    return std::clamp(std::max(onSimd * 4 / waves, schedule.cappedFor * halves),
                      1,
                      std::max<int>(target.ldsBytesPerCU * halves /
                                        std::max(schedule.sharedBytes, 1),
                                    1));
  }

  /// The time that the Infinity Cache or memory takes. The tiles that run
  /// together on a die share their inputs.
  double farTime(double resident) const {
    double dies = target.getDies(), down = tilesAlong[M],
           across = tilesAlong[N];
    double together = std::min(tiles, units * resident) / dies, shared[2];
    shared[M] =
        std::clamp(across <= 8 ? together : together / (down <= 16 ? down : 8),
                   1.0, across);
    shared[N] = std::clamp(together / shared[M], 1.0, down);
    double planes = tiles / down / across;
    double once =
        outputs * (tiling.splits > 1 ? 4 * tiling.splits : outputBytes);
    double far = once;
    for (Side side : kSides) {
      const Operand &operand = c.operands[side];
      double bytes = bytesOf(operand.type) *
                     std::min<double>(operand.typicalView.getSpan().constant(),
                                      double(c.volume(c.batchLoops)) *
                                          c.volume(operand.loops) *
                                          c.volume(c.ordersK.front()));
      double times = tilesAlong[1 - side] / shared[side];
      if (bytes / planes < board.l2MiB * kMiB / 2)
        times = std::min(times, std::max(dies / planes, 1.0));
      once += bytes;
      far += bytes * times;
    }
    double evicted =
        board.cacheMiB
            ? std::clamp(2 * (once / board.cacheMiB / kMiB - 0.75), 0.0, 1.0)
            : 1;
    // The more workgroups run, and the longer, the further they drift apart.
    double asked = l2Bytes * steps * tiles * std::min(resident, perUnit) *
                   std::min(steps, 8.0) / 32;
    return std::max((kFar * far + kL2Leak * asked) / board.cacheRate,
                    evicted *
                        ((board.cacheMiB ? once : far) + kCacheLeak * asked) /
                        board.memoryRate) /
           bytesPerMicrosecond();
  }

  /// The busiest unit works its jobs off in rounds of as many as are resident.
  double timeWith(double resident) const {
    double stores =
        job.epilogues * storeTime(false) + job.partials * storeTime(true);
    double busy = job.steps * stepBusy() + stores;
    // A wave that has its SIMD to itself leaves it idle at every wait.
    double lonely = resident * waves <= 4 ? kLonelyWaves : 1;
    double latency = job.steps * stepLatency() * lonely + stores +
                     (job.epilogues + job.partials) *
                         (kStart + (f.ping_pong ? kStaggeredStart : 0));
    double sharpness = hidesLatency() ? kStaggeredSharpness : kRoundSharpness;
    auto round = [&](double count) {
      return count ? overlapped({count * busy, latency}, sharpness) : 0;
    };
    double cycles = std::floor(perUnit / resident) * round(resident) +
                    round(std::fmod(perUnit, resident));
    if (f.patch && target.directLoadBytes)
      cycles *= kPatchOnCdna4;
    if (f.ping_pong && f.direct && f.stages == 3)
      cycles *= kShortStaggeredRing;
    if (c.mma.kind != MmaKind::Lanewise)
      cycles += board.throttle * tiles / units * steps * matrix;
    // Stride phases differ in length, and the last tile may be a long one.
    if (!c.trims.empty()) {
      double longest =
          ceilDiv(tiling.axisK.size(tiling.typicalExtents()), tiling.tileK)
              .constant();
      cycles *= 1 + (longest / tiling.splits / std::max(steps, 0.1) - 1) / 2 /
                        perUnit;
    }
    double time = overlapped(
        {cycles / target.clockGHz / 1e3, farTime(resident)}, kMemorySharpness);
    return kLaunchMicroseconds + (f.stream_k ? withSegments(time) : time);
  }

  /// Stream-K's segments are at different steps, so they share little in L2.
  double withSegments(double time) const {
    double share = 1 - job.epilogues * steps / job.steps;
    double bytes =
        share * job.count * job.steps * schedule.stageBytes / c.pieces;
    double far = bytes / bytesPerMicrosecond() / board.cacheRate;
    return kStreamK * ((1 - share) * time +
                       overlapped({share * time, far}, kMemorySharpness));
  }

  const Schedule &schedule;
  const ContractConfig &f;
  const Tiling &tiling;
  const Contraction &c;
  const Target &target;
  const Board &board;
  int halves, units, waves;
  /// For one instruction of one wave.
  double turn;
  Job job;
  double steps, tiles, tilesAlong[2], perUnit, outputs;
  int outputBytes;
  double matrix = 0, vector = 0, lds = 0, address = 0, reads = 0, l2Bytes = 0;
};

} // namespace

/// The count of registers is a guess, and a worse one the more values a block
/// rearranges.
static bool maySpill(const Schedule &schedule) {
  const Target &target = schedule.contraction().target;
  int most = schedule.registers;
  for (const OperandPipeline &pipeline : schedule.pipelines)
    if (const CopyBlock &block = pipeline.tileCopy.block; !block.direct)
      most +=
          8 + pipeline.tileCopy.slots() * (block.loads + block.stores()) / 2;
  // Each of a patch's reads may keep an address.
  if (const std::optional<Patch> &patch = schedule.tiling.patch) {
    WaveLayout layout(schedule);
    most += patch->taps() * layout.repeats[patch->side] *
            (schedule.readWidth / layout.readLength(patch->side) - 1);
  }
  int accumulators = schedule.share(M) * schedule.share(N) / target.waveSize;
  return most > std::min(target.maxRegisters, 256 + accumulators) ||
         !target.residentWorkgroups(schedule.threads, most,
                                    schedule.sharedBytes);
}

double contract::estimateGfxTime(const Schedule &schedule) {
  // A spill would cost far more than a smaller tile.
  return Model(schedule).estimate() * (maySpill(schedule) ? 4 : 1) *
         (schedule.tiling.byDie ? 0.99 : 1);
}
