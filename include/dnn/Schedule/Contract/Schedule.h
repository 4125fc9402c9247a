// A contraction with a config: all decisions made, and found legal.

#ifndef DNN_SCHEDULE_CONTRACT_SCHEDULE_H
#define DNN_SCHEDULE_CONTRACT_SCHEDULE_H

#include "dnn/Schedule/Contract/TensorMap.h"
#include "dnn/Schedule/Contract/TileCopy.h"
#include "dnn/Schedule/Contract/TileLayout.h"

namespace dnn::contract {

inline constexpr int kWarpgroup = 128;
/// The parts of its 256 KiB that a multiprocessor can make shared memory. The
/// rest is L1.
inline constexpr int kCarveOuts[] = {64 << 10,  100 << 10, 132 << 10,
                                     164 << 10, 196 << 10, 228 << 10};
int carveOutFor(int bytes);

/// How one operand's tiles reach LDS.
struct OperandPipeline {
  TileLayout layout;
  /// By the tensor memory accelerator, or else by threads.
  std::optional<TensorMap> map;
  TileCopy tileCopy;
  /// Whether the threads' loads go to LDS without passing through registers.
  bool direct = false;
  /// Within a stage; from one tap's tile to the next; and from one piece of the
  /// operand to the next.
  int offset = 0, tapBytes = 0, pieceBytes = 0;

  bool usesRegisters() const { return !map && !direct; }
};

struct Schedule {
  const Contraction &contraction() const { return *tiling.contraction; }
  /// The part of the tile that one wave, or warpgroup, multiplies.
  int share(Side side) const { return tiling.tile[side] / waves[side]; }
  /// Those of a warpgroup's sums.
  int columns() const { return share(N) * tiling.columnTaps(); }
  int mmaWaves() const { return waves[M] * waves[N]; }

  ContractConfig config;
  Tiling tiling;
  int waves[2];
  int threads = 0;
  OperandPipeline pipelines[2];
  int stageBytes = 0, sharedBytes = 0;
  /// An estimate, for each lane.
  int registers = 0;
  /// Workgroups on one CU.
  int resident = 1;
  /// Those that the registers are capped for.
  int cappedFor = 1;
  /// Elements in one store of the output.
  int storeWidth = 1;

  /// Wave MMA instructions: elements of K that a lane reads from LDS at once.
  int readWidth = 0;

  /// Warpgroups: the registers that each role has once they are redistributed,
  /// or 0; and the buffers through which each warp's results pass.
  int producerRegisters = 0, consumerRegisters = 0;
  int stagingBuffers = 0;
  static constexpr int kStagingRows = 16, kStagingBytes = kStagingRows * 128;
};

/// Makes schedules for one contraction, sharing the analyses that they have in
/// common.
class Scheduler {
public:
  explicit Scheduler(const Contraction &contraction) : c(contraction) {}

  /// The schedule, or why the config is illegal.
  llvm::Expected<Schedule> schedule(const ContractConfig &fields) const;

private:
  llvm::Error scheduleWaves(Schedule &schedule) const;
  llvm::Error scheduleWarpgroups(Schedule &schedule) const;
  llvm::Error chooseCopy(Schedule &schedule, Side side, int threads) const;
  bool chooseTensorMap(Schedule &schedule, Side side) const;

  /// All that a side's analyses depend on, beside the extra values.
  static std::vector<int> analysisKey(const ContractConfig &f, Side side,
                                      std::vector<int> extra = {});
  static TileLayout layoutOf(const Schedule &schedule, Side side,
                             bool isKMajor);
  static llvm::Error layOutStages(Schedule &schedule, int alignment,
                                  int extraBytes, int available);

  const Contraction &c;
  mutable std::map<std::vector<int>, SmallVector<CopyBlock>> blocks;
  mutable std::map<std::vector<int>, std::optional<TensorMap>> maps;
  mutable std::map<std::array<int, 3>, int> storeWidths;
};

/// Lanes that hold different values of K of one row of a wave instruction's
/// input.
int laneGroupsK(const MmaInstruction &mma);
/// The widest swizzle that divides a line.
int panelFor(int lineBytes, int widest = 128);

/// The fewest parts that the sum must be split into. wgmma and WMMA truncate,
/// which over 570,000 terms lost a thousandth on sm_90; parts are added exactly
/// rounded.
Size neededSplit(const Contraction &c);
/// The least `split_k`: that of the typical sum, and 2 if any sum needs parts.
int leastSplit(const Contraction &c);

/// Checks what needs no schedule: each field's range, and the tile's multiples.
llvm::Error checkRanges(const Contraction &c, const ContractConfig &f);

/// `op` as its kernel sees it under a legal config.
Contraction analyzeUnder(kernel::ContractOp op, const ContractConfig &fields,
                         const Target &target);
/// The schedule of that kernel. Unlike those of a search it has swizzles, which
/// change no size.
Schedule makeFinalSchedule(const Contraction &c, const ContractConfig &fields);

} // namespace dnn::contract

#endif // DNN_SCHEDULE_CONTRACT_SCHEDULE_H
