// The one place that decides whether a config fits a contraction and a target.

#include "Plan.h"
#include "Epilogue.h"
#include "dnn/Codegen/Gfx.h"
#include "dnn/Support/Error.h"

#include <numeric>

using namespace dnn;
using namespace dnn::contract;

Fields Fields::from(const Config &config) {
  Fields fields;
#define DNN_FIELD(name, otherwise) fields.name = config.get(#name, otherwise);
  DNN_CONTRACT_FIELDS(DNN_FIELD)
#undef DNN_FIELD
  return fields;
}

Config Fields::toConfig() const {
  Config config;
#define DNN_FIELD(name, otherwise)                                             \
  if ((name) != (otherwise))                                                   \
    config.set(#name, name);
  DNN_CONTRACT_FIELDS(DNN_FIELD)
#undef DNN_FIELD
  return config;
}

std::vector<StringRef> Fields::names() {
#define DNN_FIELD(name, otherwise) #name,
  return {DNN_CONTRACT_FIELDS(DNN_FIELD)};
#undef DNN_FIELD
}

constexpr int kMostSplits = 1 << 16;

int contract::leastSplit(const Contraction &c) {
  constexpr int64_t kLongestSum = 1 << 16;
  if (!c.usesWarpgroups() || c.accumulator.isInteger() || c.pieces > 1)
    return 1;
  return std::min<int64_t>(
      llvm::divideCeil(c.volume(c.depthOrders.front()), kLongestSum),
      kMostSplits);
}

int contract::depthGroups(const Multiplier &multiplier) {
  return multiplier.kind == MultiplierKind::MFMA     ? 4
         : multiplier.kind == MultiplierKind::WMMA12 ? 2
                                                     : 1;
}

int contract::panelFor(int lineBytes, int widest) {
  return std::gcd(lineBytes, widest);
}

static llvm::Error checkRanges(const Contraction &c, const Fields &f) {
  bool hopper = c.usesWarpgroups();
  auto paddable = [](const Loops &loops) {
    return std::max<int>(loops.size() - 1, 0);
  };
  struct Range {
    StringRef name;
    int value, least, most;
  };
  for (auto [name, value, least, most] : std::initializer_list<Range>{
           {"tile_m", f.tile_m, 8, 512},
           {"tile_n", f.tile_n, 4, 512},
           {"tile_k", f.tile_k, 1, 256},
           {"waves_m", f.waves_m, 1, hopper ? 4 : 16},
           {"waves_n", f.waves_n, 1, hopper ? 4 : 16},
           {"direct", f.direct, 0,
            c.target.isAMD() && c.target.directLoadBytes == 16},
           {"stages", f.stages, hopper || f.direct ? 2 : 1,
            hopper     ? 12
            : f.direct ? 4
                       : 2},
           {"split_k", f.split_k, leastSplit(c), kMostSplits},
           {"k_order", f.k_order, 0, int(c.depthOrders.size()) - 1},
           {"pad_k", f.pad_k, 1, f.pad_k_loops ? 256 : 1},
           {"pad_k_loops", f.pad_k_loops, 0, paddable(c.depthOrders.front())},
           {"pad_n", f.pad_n, 1, f.pad_n_loops ? 256 : 1},
           {"pad_n_loops", f.pad_n_loops, 0,
            paddable(c.factors[Columns].loops)},
           {"band", f.band, 0, 1024},
           {"by_die", f.by_die, 0, c.target.dies > 1},
           {"interleave", f.interleave, 0,
            c.multiplier.kind == MultiplierKind::MFMA && !f.direct},
           {"producers", f.producers, 1, hopper ? 3 : 1},
           {"resident", f.resident, 1, hopper ? 4 : 1},
           {"cluster_m", f.cluster_m, 1, hopper ? 2 : 1},
           {"cluster_n", f.cluster_n, 1, hopper && f.cluster_m == 1 ? 2 : 1}})
    if (value < least || value > most)
      return makeError(
          "expected {0} from {1} to {2} for this problem on {3}, got {4}", name,
          least, most, c.target.name, value);

  auto multiple = [](StringRef name, int value, int unit) {
    return value % unit
               ? makeError("expected {0} to be a multiple of {1}, got {2}",
                           name, unit, value)
               : llvm::Error::success();
  };
  // Integer wgmma has no odd multiples of 8 columns.
  int columns = hopper && c.accumulator.isInteger() ? 16 : c.multiplier.n;
  if (llvm::Error error =
          multiple("tile_m", f.tile_m, f.waves_m * c.multiplier.m))
    return error;
  if (llvm::Error error = multiple("tile_n", f.tile_n, f.waves_n * columns))
    return error;
  return multiple("tile_k", f.tile_k, c.depthGranule());
}

llvm::Expected<Plan> Planner::plan(const Fields &f) const {
  if (llvm::Error error = checkRanges(c, f))
    return error;
  Plan plan{f,
            {&c,
             {{c.factors[Rows].loops},
              {c.factors[Columns].loops, f.pad_n, f.pad_n_loops}},
             {c.depthOrders[f.k_order], f.pad_k, f.pad_k_loops},
             {f.tile_m, f.tile_n},
             f.tile_k,
             {f.cluster_m, f.cluster_n},
             f.split_k,
             f.band,
             bool(f.by_die)},
            {f.waves_m, f.waves_n}};
  if (c.partLoop && c.extents[*c.partLoop] != f.split_k)
    return makeError(
        "expected split_k={0}, as the sum is already split, got {1}",
        c.extents[*c.partLoop], f.split_k);
  int64_t steps =
      ceilDiv(plan.tiling.depthAxis.size(plan.tiling.maxExtents()), f.tile_k)
          .max();
  if (f.split_k > steps)
    return makeError("split_k={0} exceeds the {1} steps of the sum", f.split_k,
                     steps);

  if (llvm::Error error =
          c.usesWarpgroups() ? planWarpgroups(plan) : planWaves(plan))
    return error;
  if (plan.threads > 1024)
    return makeError("a workgroup has at most 1024 threads, not {0}",
                     plan.threads);

  int &storeWidth = storeWidths[{f.pad_n, f.pad_n_loops}];
  if (!storeWidth) {
    Tiling wide = plan.tiling;
    wide.tile[Columns] = 64;
    storeWidth = Epilogue::storeWidth(wide, c.usesWarpgroups() ? 8 : 4);
  }
  plan.storeWidth = storeWidth;
  return plan;
}

/// All that a side's analyses depend on, beside the extra values.
static std::vector<int> analysisKey(const Fields &f, Side side,
                                    std::vector<int> extra = {}) {
  llvm::append_values(extra, side, f.tile_k, f.k_order, f.pad_k, f.pad_k_loops);
  if (side == Columns)
    llvm::append_values(extra, f.pad_n, f.pad_n_loops);
  return extra;
}

llvm::Error Planner::chooseFetch(Plan &plan, Side side, int threads) const {
  auto [known, isNew] = blocks.try_emplace(analysisKey(plan.fields, side));
  if (isNew)
    known->second = findFetchBlocks(plan.tiling, side);
  std::optional<Fetch> fetch =
      Fetch::choose(plan.tiling, side, known->second, threads);
  if (!fetch)
    return makeError("no way of copying divides a tile of {0} by {1}",
                     plan.tiling.tile[side], plan.tiling.depth);
  plan.feeds[side].fetch = *fetch;
  return llvm::Error::success();
}

static TileLayout layoutOf(const Plan &plan, Side side, bool depthMajor) {
  int bytes = plan.contraction().stagedBytes();
  int rows = plan.tiling.tile[side], depth = plan.tiling.depth;
  // One instruction's rows must be whole panels.
  return {depthMajor, depthMajor ? rows : depth,
          (depthMajor ? depth : rows) * bytes, bytes,
          panelFor((depthMajor ? depth : plan.share(side)) * bytes)};
}

static llvm::Error layOutStages(Plan &plan, int alignment, int extraBytes,
                                int available) {
  for (Feed &feed : plan.feeds) {
    feed.offset = plan.stageBytes;
    feed.pieceBytes = llvm::alignTo(feed.layout.bytes(), alignment);
    plan.stageBytes += feed.pieceBytes * plan.contraction().pieces;
  }
  plan.sharedBytes = plan.stageBytes * plan.fields.stages + extraBytes;
  if (plan.sharedBytes > available)
    return makeError("it needs {0} bytes of LDS, and {1} has {2}",
                     plan.sharedBytes, plan.contraction().target.name,
                     available);
  return llvm::Error::success();
}

/// A wave's direct load fills consecutive bytes of LDS, so threads must lie
/// along whole lines.
static bool canLoadDirectly(const Feed &feed, const Factor &factor) {
  const Fetch &fetch = feed.fetch;
  const FetchBlock &block = fetch.block;
  const TileLayout &layout = feed.layout;
  int lanesInLine = block.depthMajor ? fetch.depthLanes : fetch.innerRowLanes;
  return block.direct && block.rows * block.depth * layout.elementBytes == 16 &&
         block.stores() == 1 && fetch.full &&
         block.lanesAlongRows != block.depthMajor && layout.canSwizzle() &&
         lanesInLine * 16 == layout.lineBytes &&
         GfxBuilder::fitsDescriptor(
             cast<MemRefType>(factor.buffer.getType()).getNumElements() *
             layout.elementBytes);
}

llvm::Error Planner::planWaves(Plan &plan) const {
  const Target &target = c.target;
  const Multiplier &multiplier = c.multiplier;
  plan.threads = plan.multipliers() * target.waveSize;
  int bytes = c.stagedBytes(), groups = depthGroups(multiplier);
  plan.readWidth = std::max(multiplier.k / groups,
                            std::gcd(plan.tiling.depth / groups, 16 / bytes));

  bool lanewise = multiplier.kind == MultiplierKind::Lanewise;
  int accumulators = plan.share(Rows) * plan.share(Columns) / target.waveSize;
  plan.registers = accumulators + (c.pieces > 1 ? 44 : 28);
  for (Side side : kSides) {
    if (llvm::Error error = chooseFetch(plan, side, plan.threads))
      return error;
    Feed &feed = plan.feeds[side];
    FetchBlock &block = feed.fetch.block;
    TileLayout &layout = feed.layout = layoutOf(plan, side, block.depthMajor);
    layout.bankBytes = 4 * target.ldsBanks;
    layout.panelBytes = panelFor(layout.lineBytes, 1024);
    if (lanewise && !block.depthMajor) {
      layout.panelBytes = layout.lineBytes;
    } else if (block.depthMajor &&
               layout.panelBytes < std::min(layout.lineBytes, 64)) {
      // Neighbouring lines start an odd number of reads apart.
      int unit = std::clamp(plan.readWidth * bytes, 8, 16);
      layout.panelBytes = layout.lineBytes;
      layout.paddingBytes = layout.lineBytes / unit % 2 ? 0 : unit;
      layout.skewBytes = lanewise || block.rows > 1 ? unit : 0;
      block.storeWidth = std::min(block.storeWidth, unit / bytes);
    }

    feed.direct = plan.fields.direct;
    if (feed.direct && !canLoadDirectly(feed, c.factors[side]))
      return makeError(
          "direct=1 needs both factors in aligned 16-byte vectors, tiles "
          "that all threads share evenly, and buffers under 1.75 GiB");
    int repeats =
        plan.share(side) / (side == Rows ? multiplier.m : multiplier.n);
    // ptxas reads a row-major tile one depth at a time; LLVM reads ahead.
    plan.registers += feed.fetch.registers(feed.direct) +
                      c.pieces * repeats *
                          (lanewise && !block.depthMajor && !target.isAMD()
                               ? 1
                               : (plan.readWidth * bytes + 3) / 4);
  }
  if (llvm::Error error = layOutStages(plan, 256, 0, target.ldsBytes))
    return error;
  // A short sum never reaches the later stages.
  int64_t steps = ceilDiv(plan.tiling.depthAxis.size(plan.tiling.maxExtents()),
                          plan.tiling.depth)
                      .max();
  plan.sharedBytes =
      std::min<int64_t>(plan.sharedBytes, steps * plan.stageBytes);

  // Only accumulators can use the registers beyond the first 256.
  int available = std::min(target.maxRegisters, 256 + accumulators);
  plan.resident =
      target.residentWorkgroups(plan.threads, plan.registers, plan.sharedBytes);
  if (plan.registers > available || accumulators > 256 || !plan.resident)
    return makeError("it needs about {0} registers in each of {1} threads, "
                     "more than {2} has",
                     plan.registers, plan.threads, target.name);
  return llvm::Error::success();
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
