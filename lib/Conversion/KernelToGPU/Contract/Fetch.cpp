// Finds the block that copies a factor most cheaply, and emits the copy.

#include "Fetch.h"
#include "Pieces.h"

#include <cmath>
#include <numeric>
#include <set>

using namespace dnn;
using namespace dnn::contract;

constexpr int kCacheLineBytes = 128, kSectorBytes = 32;
/// The most elements of a block with one row, and with several.
constexpr int kLongestRow = 160, kLargestBlock = 80;

/// The block's elements in the order of its LDS stores. Rows beyond the matrix
/// are only kept within the buffer: nothing that they yield is ever stored.
static SmallVector<Access, 0> blockAccesses(const Tile &tile, Side side,
                                            const FetchBlock &block,
                                            const Index &row, const Index &step,
                                            const Index &depth,
                                            const Predicate &wanted) {
  const Factor &factor = tile.tiling.contraction->factors[side];
  SmallVector<Point, 0> rows(block.rows, tile.base);
  for (auto [i, point] : llvm::enumerate(rows))
    tile.locate(side, row + i, point);

  SmallVector<Access, 0> accesses(block.rows * block.depth);
  Point summed = tile.base;
  for (int k = 0; k < block.depth; ++k) {
    Predicate valid = wanted & tile.locateDepth(step, depth + k, summed);
    for (auto [i, point] : llvm::enumerate(rows)) {
      for (unsigned loop : tile.tiling.depthAxis.loops)
        point[loop] = summed[loop];
      Access &element =
          accesses[block.depthMajor ? i * block.depth + k : k * block.rows + i];
      element = tile.accessAt(factor.view, point);
      element.valid &= valid;
    }
  }
  return accesses;
}

static Gather gatherOf(const Tile &tile, Side side, ArrayRef<Access> accesses) {
  const Factor &factor = tile.tiling.contraction->factors[side];
  return Gather(accesses, 16 / bytesOf(factor.type), tile.limitOf(factor.view));
}

namespace {

/// Counts what addressing costs in each step, and what it keeps in registers.
class AddressCost {
public:
  void addOffset(const Index &offset) {
    Index base = offset - offset.constant();
    if (offsets.insert(base).second)
      add(base, 2);
  }

  void addChecks(const Predicate &predicate) {
    for (const Predicate::Check &check : predicate.checks())
      if (checks.insert(check).second)
        add(check.value, check.value.depth() ? 2 : 0);
  }

  double instructions = 0;
  int registers = 0;

private:
  void add(const Index &value, int cost) {
    instructions += cost;
    Index fixed =
        value.filter([](const Atom &a) { return !a.depth && !a.uniform; });
    registers += cost && !fixed.isConstant() && held.insert(fixed).second;
    for (Index::Term term : value.terms()) {
      const Atom &atom = *term.atom;
      if (!atom.depth)
        continue;
      instructions += atom.uniform ? 0.25 : 1;
      if (atom.kind != Atom::Variable && atoms.insert(&atom).second) {
        instructions += atom.uniform ? 1.5 : 2.5;
        add(atom.lhs, 0);
      }
    }
  }

  std::set<Index> offsets, held;
  std::set<Predicate::Check> checks;
  std::set<const Atom *> atoms;
};

} // namespace

/// The byte offset of an element of the first tile's first step.
static int64_t byteAt(const Tiling &tiling, Side side, int row, int depth) {
  const Factor &factor = tiling.contraction->factors[side];
  Point extents = tiling.maxExtents(), point(extents.size());
  tiling.axes[side].locate(row, extents, point);
  tiling.depthAxis.locate(depth, extents, point);
  return access(factor.view, point).offset.constant() * bytesOf(factor.type);
}

/// Where each lane of a wave has its block.
static SmallVector<int64_t> laneBytes(const Tiling &tiling, Side side,
                                      const FetchBlock &block) {
  int lanes = tiling.contraction->target.waveSize;
  int along = std::min<int>(
      lanes,
      llvm::PowerOf2Ceil(block.lanesAlongRows ? std::max(128 / block.rows, 1)
                                              : tiling.depth / block.depth));
  SmallVector<int64_t> bytes;
  for (int lane = 0; lane < lanes; ++lane) {
    int row = block.lanesAlongRows ? lane % along : lane / along;
    int depth = block.lanesAlongRows ? lane / along : lane % along;
    bytes.push_back(byteAt(tiling, side, row * block.rows,
                           depth * block.depth % tiling.depth));
  }
  return bytes;
}

/// How many aligned units hold a byte at some lane's start plus some offset.
static int unitsTouched(ArrayRef<int64_t> starts, ArrayRef<int64_t> offsets,
                        int unit) {
  SmallVector<int64_t> units;
  for (int64_t start : starts)
    for (int64_t offset : offsets)
      units.push_back(llvm::divideFloorSigned(start + offset, unit));
  llvm::sort(units);
  return llvm::unique(units) - units.begin();
}

/// The cache lines that one load of a wave touches; it is often not aligned.
static double linesPerLoad(ArrayRef<int64_t> starts) {
  auto [fewer, more] =
      std::minmax({unitsTouched(starts, 0, kCacheLineBytes),
                   unitsTouched(starts, kCacheLineBytes / 2, kCacheLineBytes)});
  return (3.0 * fewer + more) / 4;
}

static double sectorBytesOf(const Tiling &tiling, Side side,
                            const FetchBlock &block, ArrayRef<int64_t> starts) {
  SmallVector<int64_t> offsets;
  for (int row = 0; row < block.rows; ++row)
    for (int depth = 0; depth < block.depth; ++depth)
      offsets.push_back(byteAt(tiling, side, row, depth) - starts.front());
  return double(kSectorBytes) * unitsTouched(starts, offsets, kSectorBytes) /
         starts.size();
}

static FetchBlock measure(Tiling tiling, Side side, int rows, int depth,
                          bool depthMajor) {
  const Contraction &c = *tiling.contraction;
  const Factor &factor = c.factors[side];
  FetchBlock block{rows, depth, depthMajor};
  block.storeWidth = std::gcd(depthMajor ? depth : rows, 16 / c.stagedBytes());

  constexpr int rowLanes = 16;
  tiling.tile[Rows] = tiling.tile[Columns] = rows * rowLanes;
  IndexContext context;
  Tile tile(tiling, context);
  double lines[2];
  SmallVector<int64_t> starts[2];
  for (bool alongRows : {false, true}) {
    block.lanesAlongRows = alongRows;
    starts[alongRows] = laneBytes(tiling, side, block);
    lines[alongRows] = linesPerLoad(starts[alongRows]);
  }
  block.lanesAlongRows = lines[true] < lines[false] ||
                         (!depthMajor && lines[true] == lines[false]);

  Index row = context.variable(0, rowLanes - 1) * rows;
  Index step = context.variable(0, tile.lastStep, true, 1);
  Index k = context.variable(0, tiling.depth / depth - 1,
                             block.lanesAlongRows && rows == 1) *
            depth;
  Gather gather =
      gatherOf(tile, side, blockAccesses(tile, side, block, row, step, k, {}));

  AddressCost cost;
  block.loads = gather.loads.size();
  for (const Gather::Load &load : gather.loads) {
    block.registers += llvm::divideCeil(load.width * bytesOf(factor.type), 4);
    block.instructions += load.valid.isAlways() ? 1 : 2;
    cost.addOffset(load.offset);
    cost.addChecks(load.valid);
  }
  int masked = 0;
  for (const Gather::Element &element : gather.elements) {
    masked += !element.valid.isAlways();
    cost.addChecks(element.valid);
    block.instructions +=
        llvm::any_of(element.valid.checks(),
                     [](const auto &check) { return check.value.depth() > 0; });
  }

  int storeBytes = block.storeWidth * c.stagedBytes();
  block.direct = factor.type == factor.stagedType && storeBytes >= 4;
  for (int i = 0; i < block.stores(); ++i) {
    bool whole = gather.wholeLoad(i * block.storeWidth, block.storeWidth);
    block.direct &= whole;
    block.instructions += 1 + c.pieces +
                          (whole || bytesOf(factor.type) == 4
                               ? 0
                               : storeBytes / 4.0 * (3 - c.stagedBytes()));
  }
  if (c.pieces > 1)
    block.instructions += rows * depth * kCuttingInstructions;
  else if (factor.type != factor.stagedType)
    block.instructions += rows * depth * (bytesOf(factor.type) == 1 ? 8 : 1);
  block.instructions += cost.instructions + masked / 2.0;
  block.addressRegisters = cost.registers + masked / 4;
  // However few lines it touches, a load holds gfx's address unit for a while.
  block.cacheLines =
      block.loads * std::max(lines[block.lanesAlongRows],
                             c.target.isAMD() ? c.target.waveSize / 8.0 : 0);
  block.sectorBytes =
      sectorBytesOf(tiling, side, block, starts[block.lanesAlongRows]);
  return block;
}

/// Lengths after which an axis repeats its innermost loops, such as a filter's
/// taps.
static SmallVector<int> periodsOf(const Axis &axis, const Contraction &c) {
  SmallVector<int> periods;
  int64_t period = 1;
  for (unsigned loop : llvm::reverse(axis.loops)) {
    period *= c.extents[loop];
    if (period > kLargestBlock || axis.paddedLoops)
      break;
    if (!llvm::isPowerOf2_64(period) || period <= 4)
      periods.push_back(period);
  }
  return periods;
}

SmallVector<FetchBlock> contract::findFetchBlocks(const Tiling &tiling,
                                                  Side side) {
  const Contraction &c = *tiling.contraction;
  int vector = 16 / c.stagedBytes();
  // A tile whose depth is not contiguous suits plain FMA, and 16-bit types
  // where LDS transposes them as they are read: the targets with wide direct
  // loads.
  bool rowMajorAllowed =
      c.multiplier.k == 1 ||
      (c.target.directLoadBytes == 16 && c.stagedBytes() == 2);

  SmallVector<FetchBlock> blocks;
  auto consider = [&](int rows, int depth, bool depthMajor) {
    if (tiling.depth % depth ||
        rows * depth > (rows == 1 ? kLongestRow : kLargestBlock) ||
        (!depthMajor && !rowMajorAllowed) ||
        llvm::any_of(blocks, [&](const FetchBlock &b) {
          return b.rows == rows && b.depth == depth &&
                 b.depthMajor == depthMajor;
        }))
      return false;
    blocks.push_back(measure(tiling, side, rows, depth, depthMajor));
    const FetchBlock &block = blocks.back();
    return block.direct || (c.pieces > 1 && block.loads * 4 == rows * depth);
  };
  // Nothing beats whole vectors that go to LDS as they are.
  if (consider(1, vector, true) || consider(vector, 1, false))
    return blocks;

  SmallVector<int> depthPeriods = periodsOf(tiling.depthAxis, c);
  int word = std::max(vector / 4, 1);
  for (int width = vector; width >= word; width /= 2) {
    consider(1, width, true);
    consider(width, 1, false);
    for (int period : depthPeriods) {
      consider(width, period, false);
      consider(1, std::lcm(period, width), true);
      // Transposed in registers, with taps sharing their pixels.
      if (c.target.isAMD() && !rowMajorAllowed && width < vector)
        for (int rows : {vector / width, 2 * vector / width})
          consider(rows, std::lcm(period, width), true);
    }
    for (int period : periodsOf(tiling.axes[side], c))
      consider(period, width, true);
    if (!rowMajorAllowed)
      for (int rows = vector; rows >= 2; rows /= 2) {
        consider(rows, width, true);
        // On gfx a narrower load takes the address unit just as long.
        if (const FetchBlock &last = blocks.back();
            c.target.isAMD() && last.rows == rows &&
            last.loads * rows == last.rows * last.depth)
          break;
      }
  }
  // Joined stride phases make both axes periodic.
  for (int rows : periodsOf(tiling.axes[side], c))
    for (int depth : depthPeriods)
      if (llvm::isPowerOf2_32(rows))
        consider(std::max(4 * rows, vector), depth, false);
  consider(1, tiling.depth, true);
  return blocks;
}

/// How many of `available` lanes to spread over `count` blocks.
static int lanesFor(int count, int available) {
  int powerOfTwo = available & -available, exact = std::gcd(count, powerOfTwo);
  return exact >= std::min(count, 8) || exact == powerOfTwo
             ? exact
             : std::min<int>(llvm::PowerOf2Ceil(count), powerOfTwo);
}

std::optional<Fetch> Fetch::choose(const Tiling &tiling, Side side,
                                   ArrayRef<FetchBlock> blocks, int threads) {
  const Contraction &c = *tiling.contraction;
  int waves = threads / c.target.waveSize;
  std::optional<Fetch> best;
  double bestCost = 0;
  for (const FetchBlock &block : blocks) {
    if (tiling.tile[side] %
        std::lcm(block.rows, block.depthMajor || !c.usesWarpgroups() ? 1 : 16))
      continue;
    int rowBlocks = tiling.tile[side] / block.rows,
        depthBlocks = tiling.depth / block.depth;
    Fetch fetch{block};
    if (block.lanesAlongRows) {
      fetch.innerRowLanes = lanesFor(rowBlocks, threads);
      // A transposing store spreads over the banks best from 8 rows of blocks.
      if (block.depthMajor && block.rows > 1)
        fetch.innerRowLanes = std::min(fetch.innerRowLanes, 8);
    }
    fetch.depthLanes = lanesFor(depthBlocks, threads / fetch.innerRowLanes);
    fetch.rowLanes = threads / fetch.depthLanes;
    fetch.rowSlots = llvm::divideCeil(rowBlocks, fetch.rowLanes);
    fetch.depthSlots = llvm::divideCeil(depthBlocks, fetch.depthLanes);
    fetch.full = rowBlocks * depthBlocks == fetch.slots() * threads;

    // A wave64 instruction occupies a 16-lane SIMD for four cycles.
    double cyclesPerIssue =
        (c.target.waveSize == 64 ? 4.0 : 1.0) / c.target.simdsPerCU;
    double busyWaves = double(rowBlocks) * depthBlocks / c.target.waveSize;
    double storeCycles =
        std::max(1.0, block.storeWidth * c.stagedBytes() * c.target.waveSize /
                          (4.0 * c.target.ldsBanks));
    fetch.sectorBytes = rowBlocks * depthBlocks * block.sectorBytes;
    // On gfx an idle wave branches around its stores.
    double issuingWaves = fetch.slots() * waves;
    if (c.target.isAMD())
      issuingWaves = (issuingWaves + std::ceil(busyWaves)) / 2;
    fetch.issueCycles = issuingWaves * block.instructions * cyclesPerIssue;
    fetch.cacheCycles = busyWaves * (block.cacheLines +
                                     c.pieces * block.stores() * storeCycles);
    double cost = (fetch.issueCycles + fetch.cacheCycles) *
                  (1 + std::max(fetch.registers(block.direct) - 64, 0) / 48.0) *
                  (block.direct && c.usesWarpgroups() ? 0.7 : 1);
    if (!best || cost < bestCost) {
      best = fetch;
      bestCost = cost;
    }
  }
  return best;
}

std::pair<Index, Index> Fetch::origin(const Index &thread, int slot) const {
  Index rowLane = thread / (innerRowLanes * depthLanes) * innerRowLanes +
                  thread % innerRowLanes;
  Index depthLane = thread / innerRowLanes % depthLanes;
  return {(rowLane + slot / depthSlots * rowLanes) * block.rows,
          (depthLane + slot % depthSlots * depthLanes) * block.depth};
}

/// The block's analysis proved each store's elements to be an aligned vector,
/// in or out of bounds together. A thread's own indices need not simplify far
/// enough to show it.
static void keepWhole(Gather &gather, ArrayRef<Access> accesses, int width) {
  if (llvm::all_of(llvm::seq(accesses.size() / width), [&](size_t i) {
        return gather.wholeLoad(i * width, width);
      }))
    return;
  gather.loads.clear();
  for (auto [i, element] : llvm::enumerate(gather.elements)) {
    if (i % width == 0)
      gather.loads.push_back({accesses[i].offset, width, accesses[i].valid});
    element = {int(i / width), int(i % width), {}};
  }
}

ThreadFetch::ThreadFetch(KernelBuilder &b, const Tile &tile, Side side,
                         const Fetch &fetch, const TileLayout &layout,
                         const Index &thread, const Index &step,
                         const Predicate &wanted, bool swizzleSource)
    : b(b), factor(tile.tiling.contraction->factors[side]),
      inPieces(tile.tiling.contraction->pieces > 1),
      storeWidth(fetch.block.storeWidth) {
  const FetchBlock &block = fetch.block;
  for (int number = 0; number < fetch.slots(); ++number) {
    auto [row, depth] = fetch.origin(thread, number);
    if (swizzleSource) {
      Index &along = block.depthMajor ? depth : row;
      along = (along / storeWidth ^ layout.key(block.depthMajor ? row : depth,
                                               along * layout.elementBytes)) *
              storeWidth;
    }
    auto inTile = [&](const std::pair<Index, Index> &at) {
      return Predicate::inRange(at.first, tile.tiling.tile[side]) &
             Predicate::inRange(at.second, tile.tiling.depth);
    };
    Predicate active = inTile({row, depth});
    if (b.target.isAMD() && !fetch.full) {
      // Idle lanes repeat the work of their wave's last busy one, so that no
      // branch diverges.
      int lanes = b.target.waveSize;
      active = inTile(fetch.origin(thread / lanes * lanes, number));
      auto clamp = [](const Index &at, int size, int end) {
        return minOf(at / size, end / size - 1) * size;
      };
      row = clamp(row, block.rows, tile.tiling.tile[side]);
      depth = clamp(depth, block.depth, tile.tiling.depth);
    }
    SmallVector<Access, 0> accesses =
        blockAccesses(tile, side, block, row, step, depth, wanted & active);
    Slot slot{active, gatherOf(tile, side, accesses)};
    int line = block.depthMajor ? block.depth : block.rows;
    // A padded layout may have narrowed the stores, and then takes them from
    // registers.
    if (block.direct && storeWidth == std::gcd(line, 16 / layout.elementBytes))
      keepWhole(slot.gather, accesses, storeWidth);
    for (int i = 0; i < block.rows * block.depth; i += storeWidth)
      slot.destinations.push_back(
          block.depthMajor ? layout.offset(row + i / line, depth + i % line)
                           : layout.offset(row + i % line, depth + i / line));
    slots.push_back(std::move(slot));
  }
}

Values ThreadFetch::load() const {
  Buffer buffer = b.bind(factor.buffer);
  Values loaded;
  for (const Slot &slot : slots)
    for (const Gather::Load &load : slot.gather.loads)
      loaded.push_back(b.load(buffer, load.offset, load.width, load.valid));
  return loaded;
}

ValueRange ThreadFetch::store(ValueRange loaded, const Index &tileOffset,
                              int pieceBytes) const {
  for (const Slot &slot : slots) {
    b.when(slot.active, [&] {
      for (auto [i, destination] : llvm::enumerate(slot.destinations)) {
        Value vector = slot.gather.assemble(b, loaded, storageType(factor.type),
                                            i * storeWidth, storeWidth);
        Values pieces =
            inPieces
                ? cutIntoPieces(b, vector)
                : Values{b.convert(vector, factor.type, factor.stagedType)};
        for (auto [number, piece] : llvm::enumerate(pieces))
          b.storeShared(tileOffset + destination + number * pieceBytes, piece);
      }
    });
    loaded = loaded.drop_front(slot.gather.loads.size());
  }
  return loaded;
}

void ThreadFetch::forEachCopy(
    function_ref<void(const Buffer &, const Gather::Load &, const Index &)>
        copy) const {
  Buffer buffer = b.bind(factor.buffer);
  for (const Slot &slot : slots)
    b.when(slot.active, [&] {
      for (auto [i, destination] : llvm::enumerate(slot.destinations)) {
        copy(buffer, *slot.gather.wholeLoad(i * storeWidth, storeWidth),
             destination);
      }
    });
}
