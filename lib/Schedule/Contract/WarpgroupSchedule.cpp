// Shares out the shared memory and the registers of a warpgroup kernel.

#include "dnn/Schedule/Contract/Schedule.h"
#include "dnn/Support/Error.h"

using namespace dnn;
using namespace dnn::contract;

int contract::carveOutFor(int bytes) {
  return *llvm::lower_bound(kCarveOuts, bytes);
}

bool Scheduler::chooseTensorMap(Schedule &schedule, Side side) const {
  const Tiling &tiling = schedule.tiling;
  const Operand &operand = c.operands[side];
  if (operand.type != operand.stagedType || operand.hasPrologue ||
      !operand.view.getEdges().empty())
    return false;
  // Workgroups that share this operand each load a part of its lines.
  int sharers = tiling.cluster[1 - side];
  for (bool isKMajor : {true, false}) {
    TileLayout layout = layoutOf(schedule, side, isKMajor);
    // A tap can only move whole lines.
    if ((isKMajor ? tiling.axisK.gap
                  : layout.elementBytes != 2 || tiling.axes[side].gap) ||
        layout.panelBytes < 32 || layout.lines % (8 * sharers))
      continue;
    int inner = layout.panelBytes / layout.elementBytes,
        lines = layout.lines / sharers;
    auto [known, isNew] = maps.try_emplace(
        analysisKey(schedule.config, side, {isKMajor, inner, lines}));
    if (isNew) {
      IndexContext context;
      bool ragged =
          !tiling.axisK.size(context.sizes(c.sizes)).isMultipleOf(tiling.tileK);
      BoxAxis free{tiling.axes[side], isKMajor ? lines : inner, false, true};
      BoxAxis summed{tiling.axisK, isKMajor ? inner : lines, true, ragged};
      for (BoxAxis *box : {&free, &summed})
        if (box->axis.gap)
          box->lead = tiling.isPatch(side) ? tiling.patch->lead : 0;
      known->second = TensorMap::find(c, operand.view, layout.elementBytes,
                                      isKMajor ? summed : free,
                                      isKMajor ? free : summed, true);
    }
    if (known->second) {
      schedule.pipelines[side] = {layout, known->second};
      return true;
    }
  }
  return false;
}

llvm::Error Scheduler::scheduleWarpgroups(Schedule &schedule) const {
  const ContractConfig &f = schedule.config;
  const Target &target = c.target;
  int consumers = schedule.mmaWaves(), warpgroups = consumers + f.producers;
  schedule.threads = warpgroups * kWarpgroup;
  schedule.resident = schedule.cappedFor = f.resident;
  if (schedule.columns() > 256)
    return makeError("a warpgroup multiplies at most 256 columns, not {0}",
                     schedule.columns());
  bool sumsPatch = schedule.tiling.axisK.gap;
  if (int bytes = schedule.share(N) * c.stagedBytes();
      sumsPatch && panelFor(bytes) != bytes)
    return makeError("a weight gradient's patch needs 16, 32 or 64 channels "
                     "for each warpgroup");
  if (f.producers > f.stages || 2 * f.stages % f.producers)
    return makeError("{0} producers cannot take turns at {1} stages",
                     f.producers, f.stages);

  int producerNeed = 32;
  for (Side side : kSides) {
    if (chooseTensorMap(schedule, side))
      continue;
    if (sumsPatch)
      return makeError("a weight gradient's patch needs both operands copied "
                       "by the tensor memory accelerator");
    if (llvm::Error error = chooseCopy(schedule, side, kWarpgroup))
      return error;
    OperandPipeline &pipeline = schedule.pipelines[side];
    pipeline.layout =
        layoutOf(schedule, side, pipeline.tileCopy.block.isKMajor);
    pipeline.direct = pipeline.tileCopy.block.direct;
    if (pipeline.layout.panelBytes < 32)
      return makeError("a transposed tile needs a multiple of 16 columns for "
                       "each warpgroup");
    if (schedule.tiling.clusterSize() > 1)
      return makeError("a cluster needs both operands copied by the tensor "
                       "memory accelerator");
    // Addresses take two registers here.
    producerNeed += 8 + pipeline.tileCopy.registers(pipeline.direct) +
                    pipeline.tileCopy.slots() *
                        std::min(pipeline.tileCopy.block.addressRegisters, 4);
  }

  int reserved = target.ldsBytesPerCU - target.ldsBytes;
  int available = target.ldsBytesPerCU / f.resident - reserved;
  int staging = consumers * 4 * Schedule::kStagingBytes,
      barriers = 16 * f.stages;
  if (llvm::Error error =
          layOutStages(schedule, 1024, staging + barriers, available))
    return error;
  // Threads' loads in flight take room in L1, which is what shared memory
  // leaves.
  if (!schedule.pipelines[M].map || !schedule.pipelines[N].map)
    available = carveOutFor((schedule.sharedBytes + reserved) * f.resident) /
                    f.resident -
                reserved;
  int chunks =
      schedule.share(M) / 64 * int(llvm::divideCeil(schedule.columns(), 64));
  schedule.stagingBuffers =
      std::min({1 + (available - schedule.sharedBytes) / staging,
                std::max(chunks, 2), 4});
  schedule.sharedBytes += (schedule.stagingBuffers - 1) * staging;

  // With bf16x3, a step's sums are held beside the totals.
  int consumerNeed = schedule.share(M) * schedule.columns() / kWarpgroup *
                         (c.pieces > 1 ? 2 : 1) +
                     (c.op.getInputs().empty() || f.split_k > 1 ? 32 : 48) +
                     16 * f.moments;
  int even = std::min<int>(
      llvm::alignDown(target.registerPool / (warpgroups * f.resident), 8), 248);
  // ptxas wants any one instruction to fit the registers that a thread starts
  // with.
  if (schedule.columns() / 2 + 26 > even)
    return makeError("a wgmma of {0} columns needs more than the {1} registers "
                     "that {2} warpgroups start with",
                     schedule.columns(), even, warpgroups * f.resident);
  schedule.registers = std::max(consumerNeed, producerNeed);
  if (schedule.registers + 16 <= even)
    return llvm::Error::success();
  // Spare registers are shared out, the consumers' first.
  int pool = even * warpgroups;
  auto left = [&](int taken, int groups) {
    return std::min<int>(llvm::alignDown(std::max(pool - taken, 0) / groups, 8),
                         248);
  };
  schedule.consumerRegisters = std::min<int>(
      left(llvm::alignTo(producerNeed, 8) * f.producers, consumers),
      llvm::alignTo(consumerNeed + 40, 8));
  schedule.producerRegisters =
      left(schedule.consumerRegisters * consumers, f.producers);
  if (schedule.consumerRegisters < consumerNeed ||
      schedule.producerRegisters < producerNeed)
    return makeError("consumers need about {0} registers and producers {1}, "
                     "and {2} warpgroups "
                     "have {3} each",
                     consumerNeed, producerNeed, warpgroups * f.resident, even);
  schedule.registers = even;
  return llvm::Error::success();
}
