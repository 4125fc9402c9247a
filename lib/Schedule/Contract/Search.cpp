// The configs worth trying for a contraction.

#include "CostModel.h"
#include "OperandCopy.h"

#include <numeric>
#include <set>

using namespace dnn;
using namespace dnn::contract;

namespace {

/// How many ways of laying out the axes are combined with every tile shape.
constexpr size_t kKeptLayouts = 4;
/// A 7x7 filter, or image.
constexpr int kLongestPeriod = 49;

using Found = std::vector<std::pair<double, ContractConfig>>;

class Search {
public:
  Search(const Contraction &c, const Scheduler &scheduler)
      : c(c), scheduler(scheduler) {}

  /// Layouts of the axes are judged with a few tile shapes, and the best of
  /// them are then combined with all.
  Found run(bool onlyPatches) const {
    Found layouts;
    for (const ContractConfig &layout : axisLayouts()) {
      Found found;
      if (layout.patch || !onlyPatches)
        addShapes(layout, /*few=*/true, found);
      if (!found.empty())
        layouts.emplace_back(
            llvm::min_element(found, llvm::less_first())->first, layout);
    }
    llvm::stable_sort(layouts, llvm::less_first());
    // Patches may not crowd out all the others.
    auto plain =
        llvm::find_if(layouts, [](auto &l) { return !l.second.patch; });
    if (plain != layouts.end() &&
        size_t(plain - layouts.begin()) >= kKeptLayouts)
      layouts[kKeptLayouts - 1] = *plain;
    Found found;
    for (auto &[time, layout] : ArrayRef(layouts).take_front(kKeptLayouts))
      addShapes(layout, /*few=*/false, found);
    return found;
  }

private:
  SmallVector<int> periodsOf(ArrayRef<unsigned> loops) const {
    return c.periodsOf(loops.drop_front(!loops.empty()), kLongestPeriod);
  }

  /// (multiple, loops): no padding, and those to `multiples` that waste little.
  SmallVector<std::pair<int, int>> paddingsOf(const Loops &loops,
                                              ArrayRef<int> multiples) const {
    SmallVector<std::pair<int, int>> paddings = {{1, 0}};
    for (int multiple : multiples)
      for (size_t count = 1; count < loops.size(); ++count) {
        int64_t length = c.volume(ArrayRef(loops).take_back(count));
        if (c.sizeOf(ArrayRef(loops).take_back(count)).isMultipleOf(multiple))
          break;
        if (3 * int64_t(llvm::alignTo(length, multiple)) <= 4 * length) {
          paddings.emplace_back(multiple, count);
          break;
        }
      }
    return paddings;
  }

  /// The order, step and padding of the sum, and the padding of the columns.
  std::vector<ContractConfig> axisLayouts() const {
    int bytes = c.stagedBytes(), granule = c.granuleK(), vector = 16 / bytes;
    bool lanewise = c.mma.kind == MmaKind::Lanewise;
    std::vector<ContractConfig> layouts;
    for (auto [order, loops] : llvm::enumerate(c.ordersK)) {
      int64_t whole = llvm::alignTo(c.volume(loops), granule);
      std::set<int64_t> depths = {64 / bytes, (lanewise ? 32 : 128) / bytes};
      if (c.pieces > 1)
        depths = {granule, 32};
      else if (c.usesWarpgroups())
        depths.insert(256 / bytes);
      if (whole * c.sharedBytes() <= 320)
        depths.insert(whole);
      for (int period : periodsOf(loops))
        if (int k = std::lcm(period, granule); k * c.sharedBytes() <= 320)
          depths.insert(k);

      for (int64_t k : depths) {
        if (k > whole && k != *depths.begin())
          continue;
        SmallVector<int> multiples = {vector};
        if (llvm::isPowerOf2_64(k) && k != vector)
          multiples.push_back(k);
        SmallVector<int> columnMultiples = {vector};
        if (c.usesWarpgroups())
          columnMultiples.push_back(128 / bytes);
        for (auto [padK, padKLoops] : paddingsOf(loops, multiples))
          for (auto [padN, padNLoops] :
               paddingsOf(c.operands[N].loops, columnMultiples))
            layouts.push_back({.tile_k = int(llvm::alignTo(k, granule)),
                               .k_order = int(order),
                               .pad_k = padK,
                               .pad_k_loops = padKLoops,
                               .pad_n = padN,
                               .pad_n_loops = padNLoops});
      }
    }
    addPatchLayouts(layouts);
    return layouts;
  }

  /// A step of a patch has many taps, so it needs few channels.
  void addPatchLayouts(std::vector<ContractConfig> &layouts) const {
    if (c.sumsSlides()) {
      for (int k : {64, 128})
        layouts.push_back({.tile_k = k, .patch = 1});
      return;
    }
    int bytes = c.usesWarpgroups() && c.pieces == 1 ? 128 : 64;
    int granule = c.granuleK(),
        most = std::max(bytes / c.stagedBytes(), granule);
    for (int patch = 1; patch <= std::min<int>(c.slides.size(), 2); ++patch) {
      // The channels come last, unless the taps after them are the patch's.
      auto endsInTap = [&](const Loops &loops) {
        const Slide *slide = llvm::find_if(
            c.slides, [&](const Slide &s) { return s.tap == loops.back(); });
        return slide != c.slides.end() && size_t(patch) < c.slides.size();
      };
      int order = endsInTap(c.ordersK.front()) ? c.ordersK.size() - 1 : 0;
      Loops summed = c.ordersK[order];
      llvm::erase(summed, c.slides.front().tap);
      for (int k = granule; k <= most; k *= 2) {
        layouts.push_back({.tile_k = k, .k_order = order, .patch = patch});
        // A box of the copy engine lies within one tap.
        if (c.usesWarpgroups())
          std::tie(layouts.back().pad_k, layouts.back().pad_k_loops) =
              paddingsOf(summed, k).back();
      }
    }
  }

  /// Of `sizes`, those up to the first that covers the side, or the last `few`.
  std::vector<int> tileSizes(Side side, std::set<int> sizes, int unit,
                             size_t few) const {
    int64_t length = c.volume(c.operands[side].loops);
    if (side == N && length < *sizes.rbegin() &&
        c.sizeOf(c.operands[side].loops).isStatic())
      sizes.insert(llvm::alignTo(length, unit));
    std::vector<int> useful;
    for (int size : sizes) {
      if (size % unit)
        continue;
      useful.push_back(size);
      if (size >= length)
        break;
    }
    if (few && useful.size() > few)
      useful.erase(useful.begin(), useful.end() - few);
    if (side == N)
      for (int period : periodsOf(c.operands[side].loops))
        for (int size = std::lcm(period, unit), i = 0; i < 2 && size <= 256;
             size *= 2, ++i)
          if (size >= 48 && size < 2 * length &&
              !llvm::is_contained(useful, size))
            useful.push_back(size);
    return useful;
  }

  void addShapes(ContractConfig f, bool few, Found &found) const {
    if (f.patch && c.sumsSlides())
      return addSummedPatchShapes(f, found);
    bool hopper = c.usesWarpgroups();
    std::set<int> rows = {16, 32, 64, 128, 256}, columns = rows;
    if (few)
      rows.erase(256);
    if (hopper && !few) {
      rows.insert(192);
      columns.insert({96, 160, 192, 224});
    }
    if (c.mma.kind == MmaKind::Lanewise)
      rows.insert(8);
    int columnUnit = hopper ? 16 : c.mma.n;
    for (int m : tileSizes(M, rows, c.mma.m, few ? 2 : 0))
      for (int n : tileSizes(N, columns, columnUnit, few ? 3 : 0)) {
        f.tile_m = m;
        f.tile_n = n;
        if (hopper)
          addWarpgroupVariants(f, found);
        else
          addWaveVariants(f, found);
      }
    if (!few && c.target.isAMD() && c.mma.kind != MmaKind::Lanewise &&
        areStatic(c.sizes))
      addFillingShapes(f, found);
  }

  /// Each warpgroup takes one panel of channels, with all its taps.
  void addSummedPatchShapes(ContractConfig f, Found &found) const {
    int channels = std::gcd(c.extents[c.operands[N].loops.back()], 64);
    for (int m : tileSizes(M, {64, 128, 192}, c.mma.m, 0))
      for (int panels = 1; panels * m <= 192; ++panels) {
        f.tile_m = m;
        f.tile_n = panels * channels;
        addGroupVariants(f, m / 64, panels, found);
      }
  }

  /// Tiles whose length along the longer side makes their number just fit a few
  /// whole rounds of the chip.
  void addFillingShapes(ContractConfig f, Found &found) const {
    constexpr int kShortest = 48, kLongest = 448, kRoundsTried = 4;
    int64_t lengths[] = {c.volume(c.operands[M].loops),
                         c.volume(c.operands[N].loops)};
    Side side = lengths[M] >= lengths[N] ? M : N;
    int &along = side == M ? f.tile_m : f.tile_n;
    int &across = side == M ? f.tile_n : f.tile_m;
    for (across = 64; across <= 256 && across < 2 * lengths[1 - side];
         across *= 2) {
      int64_t others =
          llvm::divideCeil(lengths[1 - side], across) * c.volume(c.batchLoops);
      int longest = std::min(kLongest, 256 * 256 / across);
      int64_t first =
          llvm::divideCeil(llvm::divideCeil(lengths[side], longest) * others,
                           c.target.computeUnits);
      std::set<int64_t> sizes;
      for (int64_t rounds = first; rounds < first + kRoundsTried; ++rounds) {
        int64_t size = llvm::divideCeil(
            lengths[side], rounds * c.target.computeUnits / others);
        sizes.insert(llvm::alignTo(size, 32));
        if (size < 128)
          sizes.insert(llvm::alignTo(size, 16));
      }
      for (int64_t size : sizes)
        if (along = size; size >= kShortest && !llvm::isPowerOf2_64(size))
          addWaveVariants(f, found);
    }
  }

  void addWaveVariants(ContractConfig f, Found &found) const {
    const MmaInstruction &mma = c.mma;
    f.by_die = c.target.getDies() > 1;
    int area = f.tile_m * f.tile_n / c.target.waveSize;
    for (int waves : {1, 2, 4, 8}) {
      // A lane holds 16 to 128 sums, unless the tile is too small for that.
      if (area > 128 * waves ||
          (waves > 1 && area < (waves > 4 ? 32 : 4) * waves) ||
          (waves < 4 && area > 32 * waves))
        continue;
      // The squarest shares read LDS least.
      int best = INT32_MAX;
      for (int m = 1; m <= waves; m *= 2) {
        int n = waves / m, reads = f.tile_m / m / mma.m + f.tile_n / n / mma.n;
        if (f.tile_m % (m * mma.m) || f.tile_n % (n * mma.n) || reads >= best)
          continue;
        best = reads;
        f.waves_m = m;
        f.waves_n = n;
      }
      if (best == INT32_MAX)
        continue;
      for (auto [stages, direct, interleave] : {std::tuple(1, 0, 0),
                                                {2, 0, 0},
                                                {1, 0, 1},
                                                {2, 1, 0},
                                                {3, 1, 0},
                                                {4, 1, 0}}) {
        f.stages = stages;
        f.direct = direct;
        f.interleave = interleave;
        if ((!direct || (c.target.directLoadBytes && c.pieces == 1)) &&
            (!interleave || area >= 48 * waves))
          addSplits(f, found);
        // Smaller shares of a tile leave too few products to hide a phase.
        if (stages > 1 && waves == 8 && area >= 32 * waves) {
          ContractConfig staggered = f;
          staggered.ping_pong = 1;
          addSplits(staggered, found);
        }
      }
    }
  }

  /// The most stages that fit a workgroup's share of `bytes` of shared memory.
  int stagesWithin(const ContractConfig &f, int bytes) const {
    constexpr int kReserved = 1280, kMostStages = 8;
    int room = bytes / f.resident - kReserved -
               f.waves_m * f.waves_n * 4 * Schedule::kStagingBytes;
    int rows = f.tile_m + f.tile_n;
    if (f.patch && c.sumsSlides()) {
      rows += llvm::divideCeil(f.tile_n * 8, f.tile_k);
    } else if (f.patch) {
      const Slide &slide = c.slides.front();
      int more = c.extents[slide.tap] - 1;
      rows += more * (c.lhsSide() == M ? f.tile_n : f.tile_m) +
              llvm::alignTo(more * std::abs(slide.dilation), 16);
    }
    return std::min(room / (rows * f.tile_k * c.sharedBytes()), kMostStages);
  }

  void addWarpgroupVariants(ContractConfig f, Found &found) const {
    int blocks = f.tile_m / 64;
    std::set<std::pair<int, int>> groups = {{blocks, 1}};
    if (blocks % 2 == 0)
      groups.emplace(blocks / 2, 1);
    if (blocks == 1 && f.tile_n >= 128)
      groups.emplace(1, 2);
    for (auto [m, n] : groups)
      addGroupVariants(f, m, n, found);
  }

  void addGroupVariants(ContractConfig f, int m, int n, Found &found) const {
    for (int resident : {1, 2}) {
      f.waves_m = m;
      f.waves_n = n;
      f.resident = resident;
      f.stages = stagesWithin(f, c.target.ldsBytesPerCU);
      std::optional<Schedule> schedule =
          llvm::expectedToOptional(scheduler.schedule(unsplit(f)));
      if (schedule && schedule->pipelines[M].map && schedule->pipelines[N].map)
        addMapped(f, *schedule, found);
      else if (schedule)
        addCopied(f, found);
    }
  }

  /// Variants of a schedule whose operands both come by the copy engine.
  void addMapped(ContractConfig f, const Schedule &schedule,
                 Found &found) const {
    addSplits(f, found);
    // One stage fewer buys room to stage the output in.
    if (f.stages > 3 && schedule.stagingBuffers == 1) {
      --f.stages;
      addSplits(f, found);
    }
    for (Side side : kSides) {
      f.cluster_m = 2 - side;
      f.cluster_n = 1 + side;
      if (f.tile_m * f.tile_n >= 128 * 128 &&
          schedule.tiling.tilesAlong(side, schedule.tiling.typicalExtents())
                  .max() > 1)
        addSplits(f, found);
    }
  }

  /// Variants of a schedule for which threads fetch.
  void addCopied(ContractConfig f, Found &found) const {
    // L1 holds their loads in flight, so it is worth more than a deep ring.
    int most = f.stages, modest = stagesWithin(f, std::end(kCarveOuts)[-2]);

    for (f.producers = 1; f.producers <= 3; ++f.producers) {
      // A producer does better with two stages, unless pieces make steps
      // long.
      int wanted = c.pieces > 1 ? 3 : std::max(2 * f.producers, 3);
      f.stages = std::max(modest, std::min(most, wanted));
      if (f.producers == 3)
        f.stages = f.stages / 3 * 3;
      addSplits(f, found);
    }
  }

  ContractConfig unsplit(ContractConfig f) const {
    f.split_k =
        std::max<int>(c.splitLoop ? c.extents[*c.splitLoop] : 1, leastSplit(c));
    return f;
  }

  /// Adds the ways of sharing a poorly filled last round that rival `time`. At
  /// dynamic sizes, the typical one says nothing of that round.
  void addStreamK(Schedule schedule, double time, Found &found) const {
    if (schedule.config.split_k > 1 || !areStatic(c.sizes) ||
        !c.trims.empty() || time < 10 * estimateLaunchTime(c.target))
      return;
    int64_t tiles = Job(schedule.tiling).count, units = c.target.computeUnits;
    for (int64_t resident : std::set<int>{1, std::min(schedule.resident, 4)}) {
      int64_t count =
          llvm::alignDown(units * resident, schedule.tiling.clusterSize());
      // Split-K serves fewer tiles.
      if (4 * tiles < count ||
          10 * tiles > 9 * int64_t(llvm::alignTo(tiles, count)))
        continue;
      schedule.config.stream_k = schedule.tiling.streamWorkgroups = count;
      if (double shared = estimateTime(schedule); shared < 1.1 * time)
        found.emplace_back(shared, schedule.config);
    }
  }

  /// Adds `f` if it is legal, and the splits of it that would fill the chip.
  void addSplits(const ContractConfig &f, Found &found) const {
    ContractConfig whole = unsplit(f);
    std::optional<Schedule> schedule =
        llvm::expectedToOptional(scheduler.schedule(whole));
    if (!schedule)
      return;
    found.emplace_back(estimateTime(*schedule), schedule->config);
    if (c.splitLoop)
      return;
    addStreamK(*schedule, found.back().first, found);
    whole.moments = 1;
    if (c.op.getMoments())
      if (auto yielding = llvm::expectedToOptional(scheduler.schedule(whole)))
        found.emplace_back(estimateTime(*yielding), whole);

    Schedule split = *schedule;
    LoopPoint extents = split.tiling.typicalExtents();
    int64_t tiles = split.tiling.tileCount(extents).constant() *
                    split.tiling.clusterSize() / whole.split_k;
    int64_t steps =
        ceilDiv(split.tiling.axisK.size(extents), f.tile_k).constant();
    int64_t units = c.target.computeUnits;
    std::set<int64_t> counts;
    for (int64_t slots :
         {units / 2, units, units * std::min(schedule->resident, 4), 2 * units})
      counts.insert(std::min({slots / tiles, steps / 2, int64_t(4096)}));
    // Where the sum has to be split anyway, the next count that fills whole
    // rounds.
    if (whole.split_k > 1)
      counts.insert(std::min<int64_t>(
          llvm::alignTo(whole.split_k * tiles, units * schedule->resident) /
              tiles,
          1 << 16));
    for (int64_t count : counts)
      if (count > whole.split_k) {
        split.config.split_k = split.tiling.splits = count;
        found.emplace_back(estimateTime(split), split.config);
      }
  }

  const Contraction &c;
  const Scheduler &scheduler;
};

} // namespace

Found contract::searchSchedules(const Contraction &c,
                                const Scheduler &scheduler, bool onlyPatches) {
  return Search(c, scheduler).run(onlyPatches);
}
