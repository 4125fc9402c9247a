// Shares out the shared memory and the registers of a warpgroup kernel.

#include "Plan.h"
#include "dnn/Support/Error.h"

using namespace dnn;
using namespace dnn::contract;

int contract::carveOutFor(int bytes) {
  return *llvm::lower_bound(kCarveOuts, bytes);
}

bool Planner::chooseTensorMap(Plan &plan, Side side) const {
  const Tiling &tiling = plan.tiling;
  const Factor &factor = c.factors[side];
  if (factor.type != factor.stagedType)
    return false;
  // Workgroups that share this factor each load a part of its lines.
  int sharers = tiling.cluster[1 - side];
  bool ragged =
      tiling.depthAxis.size(tiling.maxExtents()).max() % tiling.depth ||
      llvm::is_contained(tiling.depthAxis.loops, c.openLoop);
  for (bool depthMajor : {true, false}) {
    TileLayout layout = layoutOf(plan, side, depthMajor);
    if ((!depthMajor && layout.elementBytes != 2) || layout.panelBytes < 32 ||
        layout.lines % (8 * sharers))
      continue;
    int inner = layout.panelBytes / layout.elementBytes,
        lines = layout.lines / sharers;
    auto [known, isNew] = maps.try_emplace(
        analysisKey(plan.fields, side, {depthMajor, inner, lines}));
    if (isNew) {
      BoxAxis free{tiling.axes[side], depthMajor ? lines : inner, false, true};
      BoxAxis summed{tiling.depthAxis, depthMajor ? inner : lines, true,
                     ragged};
      known->second = TensorMap::find(c, factor.view, layout.elementBytes,
                                      depthMajor ? summed : free,
                                      depthMajor ? free : summed, true);
    }
    if (known->second) {
      plan.feeds[side] = {layout, known->second};
      return true;
    }
  }
  return false;
}

llvm::Error Planner::planWarpgroups(Plan &plan) const {
  const Fields &f = plan.fields;
  const Target &target = c.target;
  int consumers = plan.multipliers(), warpgroups = consumers + f.producers;
  plan.threads = warpgroups * kWarpgroup;
  plan.resident = f.resident;
  if (plan.share(Columns) > 256)
    return makeError("a warpgroup multiplies at most 256 columns, not {0}",
                     plan.share(Columns));
  if (f.producers > f.stages || 2 * f.stages % f.producers)
    return makeError("{0} producers cannot take turns at {1} stages",
                     f.producers, f.stages);

  int producerNeed = 32;
  for (Side side : kSides) {
    if (chooseTensorMap(plan, side))
      continue;
    if (llvm::Error error = chooseFetch(plan, side, kWarpgroup))
      return error;
    Feed &feed = plan.feeds[side];
    feed.layout = layoutOf(plan, side, feed.fetch.block.depthMajor);
    feed.direct = feed.fetch.block.direct;
    if (feed.layout.panelBytes < 32)
      return makeError("a transposed tile needs a multiple of 16 columns for "
                       "each warpgroup");
    if (plan.tiling.clusterSize() > 1)
      return makeError("a cluster needs both factors copied by the tensor "
                       "memory accelerator");
    // Addresses take two registers here.
    producerNeed +=
        8 + feed.fetch.registers(feed.direct) +
        feed.fetch.slots() * std::min(feed.fetch.block.addressRegisters, 4);
  }

  int reserved = target.ldsBytesPerCU - target.ldsBytes;
  int available = target.ldsBytesPerCU / f.resident - reserved;
  int staging = consumers * 4 * Plan::kStagingBytes, barriers = 16 * f.stages;
  if (llvm::Error error =
          layOutStages(plan, 1024, staging + barriers, available))
    return error;
  // Threads' loads in flight take room in L1, which is what shared memory
  // leaves.
  if (!plan.feeds[Rows].map || !plan.feeds[Columns].map)
    available =
        carveOutFor((plan.sharedBytes + reserved) * f.resident) / f.resident -
        reserved;
  int chunks =
      plan.share(Rows) / 64 * int(llvm::divideCeil(plan.share(Columns), 64));
  plan.stagingBuffers = std::min(
      {1 + (available - plan.sharedBytes) / staging, std::max(chunks, 2), 4});
  plan.sharedBytes += (plan.stagingBuffers - 1) * staging;

  // With pieces, a step's sums are held beside the totals.
  int consumerNeed = plan.share(Rows) * plan.share(Columns) / kWarpgroup *
                         (c.pieces > 1 ? 2 : 1) +
                     (c.op.getInputs().empty() || f.split_k > 1 ? 32 : 48);
  int even = std::min<int>(
      llvm::alignDown(target.registerPool / (warpgroups * f.resident), 8), 248);
  // ptxas wants any one instruction to fit the registers that a thread starts
  // with.
  if (plan.share(Columns) / 2 + 26 > even)
    return makeError("a wgmma of {0} columns needs more than the {1} registers "
                     "that {2} warpgroups start with",
                     plan.share(Columns), even, warpgroups * f.resident);
  plan.registers = std::max(consumerNeed, producerNeed);
  if (plan.registers + 16 <= even)
    return llvm::Error::success();
  // Spare registers are shared out, the consumers' first.
  int pool = even * warpgroups;
  auto left = [&](int taken, int groups) {
    return std::min<int>(llvm::alignDown(std::max(pool - taken, 0) / groups, 8),
                         248);
  };
  plan.consumerRegisters = std::min<int>(
      left(llvm::alignTo(producerNeed, 8) * f.producers, consumers),
      llvm::alignTo(consumerNeed + 40, 8));
  plan.producerRegisters =
      left(plan.consumerRegisters * consumers, f.producers);
  if (plan.consumerRegisters < consumerNeed ||
      plan.producerRegisters < producerNeed)
    return makeError("consumers need about {0} registers and producers {1}, "
                     "and {2} warpgroups "
                     "have {3} each",
                     consumerNeed, producerNeed, warpgroups * f.resident, even);
  plan.registers = even;
  return llvm::Error::success();
}
