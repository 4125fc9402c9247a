// A contraction's schedule as text.

#include "../Models.h"
#include "dnn/Schedule/Contract/Output.h"
#include "dnn/Schedule/Contract/Schedule.h"
#include "dnn/Schedule/Contract/StreamK.h"
#include "dnn/Support/SizeText.h"
#include "llvm/Support/FormatVariadic.h"

using namespace dnn;
using namespace dnn::contract;

static std::string describe(const Contraction &c, const Axis &axis) {
  std::string text;
  for (unsigned loop : axis.loops)
    text += llvm::formatv("{0}d{1}:{2}", text.empty() ? "" : " x ", loop,
                          toString(c.sizes[loop]));
  if (axis.paddedLoops)
    text += llvm::formatv(", the last {0} padded to a multiple of {1}",
                          axis.paddedLoops, axis.padding);
  if (axis.gap)
    text += llvm::formatv(", with a gap of {0} after the last", axis.gap);
  return text.empty() ? "1" : text;
}

static std::string describe(const TensorMap &map) {
  return map.im2col ? "im2col TMA" : "tiled TMA";
}

static std::string describe(const OperandPipeline &pipeline) {
  if (pipeline.map)
    return describe(*pipeline.map);
  const CopyBlock &block = pipeline.tileCopy.block;
  return llvm::formatv("{0}, {1} blocks of {2}x{3} in {4} loads each",
                       pipeline.direct ? "direct loads" : "registers",
                       pipeline.tileCopy.slots(), block.rows, block.sizeK,
                       block.loads);
}

void ContractScheduling::printSchedule(Operation *op, const Config &config,
                                       const Target &target,
                                       raw_ostream &os) const {
  ContractConfig fields = ContractConfig::from(config);
  Contraction c = analyzeUnder(cast<kernel::ContractOp>(op), fields, target);
  Schedule schedule = makeFinalSchedule(c, fields);
  const Tiling &tiling = schedule.tiling;
  auto line = [&](const char *format, const auto &...values) {
    os << "//   " << llvm::formatv(format, values...) << '\n';
  };
  line("M: {0}", describe(c, tiling.axes[M]));
  line("N: {0}", describe(c, tiling.axes[N]));
  line("K: {0}{1}", describe(c, tiling.axisK),
       tiling.canTrim() ? ", trimmed for each stride phase" : "");
  if (tiling.patch)
    line("patch: {0} rows, for {1} taps in each step", tiling.patch->rows,
         tiling.patch->taps());
  line("tiles: {0} of {1}x{2}x{3}, the sum in {4} splits",
       tiling.tileCount(tiling.typicalExtents()).constant() *
           tiling.clusterSize(),
       tiling.tile[M], tiling.tile[N], tiling.tileK, tiling.splits);
  if (fields.stream_k) {
    StreamK streamK(tiling, tiling.typicalExtents());
    line("stream-K: {0} rounds, then {1} tiles of {2} steps in shares of {3}",
         streamK.rounds.constant(),
         streamK.leftovers.constant() * tiling.clusterSize(),
         streamK.steps.constant(), streamK.share.constant());
  }
  line("mma: {0} on {1}{2}", c.mma.name, c.operands[M].stagedType,
       c.pieces > 1         ? " as bf16x3"
       : c.scalesSubnormals ? ", scaled"
                            : "");
  line("threads: {0}, with {1}x{2} {3} that multiply", schedule.threads,
       schedule.waves[M], schedule.waves[N],
       c.usesWarpgroups() ? "warpgroups" : "waves");
  for (Side side : kSides) {
    const TileLayout &layout = schedule.pipelines[side].layout;
    line("{0} operand: {1}-major and {2}, by {3}", "MN"[side],
         layout.isKMajor ? 'K' : "MN"[side],
         layout.canSwizzle() ? "swizzled" : "padded",
         describe(schedule.pipelines[side]));
  }
  std::optional<TensorMap> map =
      c.usesWarpgroups() ? OutputStaging(schedule).map : std::nullopt;
  line("output: {0}{1}",
       map ? describe(*map)
           : llvm::formatv("vectors of {0}", schedule.storeWidth).str(),
       tiling.leavesDomain() ? ", after repairing NaNs" : "");
  line("resources: {0} bytes of LDS in {1} stages, about {2} registers, {3} "
       "workgroups on a CU",
       schedule.sharedBytes, fields.stages, schedule.registers,
       schedule.resident);
}
