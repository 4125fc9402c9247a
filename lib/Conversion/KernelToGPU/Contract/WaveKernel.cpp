// The main loops in which every wave both fetches and multiplies.

#include "../Builder/GfxBuilder.h"
#include "../Builder/NonFinite.h"
#include "Lower.h"
#include "Repair.h"
#include "Segments.h"
#include "TileMoments.h"
#include "WaveMma.h"

using namespace dnn;
using namespace dnn::contract;

namespace {

/// The largest value of vmcnt, a wait for which is none.
constexpr int kAnyCount = 63;

class MainLoop {
public:
  MainLoop(KernelBuilder &b, const Schedule &schedule, const Tile &tile,
           const WaveMma &product, int64_t shared, bool scaled)
      : b(b), schedule(schedule), tile(tile), product(product),
        thread(b.waveId() * b.target.waveSize + b.laneId()), shared(shared),
        scaled(scaled) {}

  /// Gives the lane's sums, as scalars.
  Values run() {
    Values sums = schedule.config.ping_pong ? pingPong()
                  : schedule.config.direct  ? direct()
                                            : throughRegisters();
    if (schedule.contraction().mma.kind == MmaKind::MFMA &&
        !schedule.config.ping_pong)
      awaitSums(sums);
    return product.scalars(sums);
  }

private:
  GfxBuilder &gfx() const { return static_cast<GfxBuilder &>(b); }

  /// LLVM 22 counts an MFMA's wait states along only one side of a branch, so
  /// they must be over before the first. The longest of our instructions
  /// needs 12.
  void awaitSums(ValueRange sums) {
    // Where both kinds of register are one file, a sum may be in either.
    SmallVector<StringRef> kinds(sums.size(),
                                 b.target.maxRegisters > 256 ? "^VA" : "a");
    b.assembly("s_nop 11", llvm::join(kinds, ","), {}, sums);
  }

  /// The next step's loads fly while this step is multiplied, and wait in
  /// registers until LDS is free.
  Values throughRegisters() {
    size_t sumCount = product.zeros().size();
    Values initial = product.zeros();
    llvm::append_range(initial,
                       load(anyStep(minOf(tile.firstStep, tile.endStep - 1))));

    Values results = b.loop(
        tile.steps, initial, [&](const Index &count, ValueRange carried) {
          ValueRange loaded = carried.drop_front(sumCount);
          Index stage = stageAt(count);
          // With two stages, the one barrier also frees the stage before.
          // LLVM 22 drops the wait for LDS at a barrier that heads a loop, so a
          // step must end with no access pending: its products take every read.
          if (schedule.config.stages == 1 && tile.steps.max() > 1)
            b.barrier();
          store(anyStep(tile.firstStep + count), loaded, stage);
          b.barrier();

          Values next(loaded);
          Predicate more = Predicate::inRange(count + 1, tile.steps);
          if (schedule.config.interleave && !more.isNever()) {
            // One basic block, at the price of fetching the last step twice.
            next = load(
                anyStep(tile.firstStep + minOf(count + 1, tile.steps - 1)));
          } else if (!more.isNever()) {
            next = b.ifElse(
                b.condition(more),
                [&] { return load(anyStep(tile.firstStep + count + 1)); },
                [&] { return next; });
          }
          Values sums = product.accumulate(carried.take_front(sumCount), stage);
          if (schedule.config.interleave)
            interleave(next.size());
          llvm::append_range(sums, next);
          return sums;
        });
    results.truncate(sumCount);
    return results;
  }

  /// Loads go straight into a ring of stages, several steps ahead. The loops
  /// carry the offset of the stage that the last step read, which is the one to
  /// fill next.
  Values direct() {
    int ahead = schedule.config.stages - 1;
    for (int i = 0; i < ahead; ++i)
      b.when(Predicate::inRange(i, tile.steps), [&] { copy(i, stageAt(i)); });
    int stages = schedule.config.stages, inFlight = (ahead - 1) * countCopies();
    Index steady = maxOf(tile.steps - ahead, 0);
    Index turns = unrollsRing() ? steady / stages : 0;
    Values state = product.zeros();
    if (turns != 0)
      state = b.loop(turns, state, [&](const Index &turn, ValueRange carried) {
        Values sums(carried);
        for (int i = 0; i < stages; ++i) {
          awaitCopies(inFlight);
          copy(turn * stages + i + ahead, stageAt(i + ahead));
          sums = multiplyStage(sums, stageAt(i));
          // Stop LLVM sinking MFMAs into the next step: it extends the
          // operands' live ranges.
          gfx().schedulingBarrier(GfxBuilder::None);
        }
        return sums;
      });
    state.push_back(b.i32(int64_t(ahead) * schedule.stageBytes));
    if (Index rest = turns != 0 ? steady % stages : steady; rest != 0)
      state = b.loop(rest, state, [&](const Index &count, ValueRange carried) {
        awaitCopies(inFlight);
        copy(turns * stages + count + ahead, ringStage(carried.back()));
        return multiplyNextStage(carried);
      });
    state = b.loop(minOf(tile.steps, ahead), state,
                   [&](const Index &, ValueRange carried) {
                     awaitCopies(0);
                     return multiplyNextStage(carried);
                   });
    state.pop_back();
    return state;
  }

  /// Each SIMD has a wave of both halves of the workgroup, and the second half
  /// runs one barrier behind. So while one wave moves data, the other
  /// multiplies. What a phase writes is read two phases later at the earliest,
  /// by when the second half has written its part too.
  Values pingPong() {
    const ContractConfig &f = schedule.config;
    int ahead = f.stages - 1;
    // Steps beyond the last repeat it, which keeps the loop one basic block.
    auto clamped = [&](const Index &count) {
      return maxOf(minOf(count, tile.steps - 1), 0);
    };
    auto stepAt = [&](const Index &count) {
      return anyStep(minOf(tile.firstStep + count, tile.endStep - 1));
    };
    int inFlight = f.direct ? (ahead - 1) * countCopies() : kAnyCount;
    Values state = product.zeros();
    size_t sumCount = state.size();
    for (int i = 0; i < ahead && f.direct; ++i)
      copy(clamped(i), stageAt(i));
    if (!f.direct) {
      store(stepAt(0), load(stepAt(0)), stageAt(0));
      llvm::append_range(state, load(stepAt(1)));
    }
    awaitCopies(inFlight);
    auto waitInHalf = [&](int half) {
      b.when(Predicate::equal(b.waveId() / b.target.simdsPerCU, half),
             [&] { awaitCopies(kAnyCount); });
    };
    waitInHalf(1);
    state =
        b.loop(tile.steps, state, [&](const Index &count, ValueRange carried) {
          Values next(carried.take_front(sumCount)), loaded;
          // Each tap of a patch has its own two phases.
          for (int tap = 0, taps = schedule.tiling.taps(); tap < taps; ++tap) {
            WaveMma::Inputs inputs;
            auto read = [&] {
              inputs = product.readStage(stageAt(count), tap);
            };
            if (f.direct) {
              gfx().readApartFromLoads(read);
              if (tap == 0)
                copy(clamped(count + ahead), stageAt(count + ahead));
            } else {
              if (tap == 0) {
                store(stepAt(count + 1), carried.drop_front(sumCount),
                      stageAt(count + 1));
                loaded = load(stepAt(count + 2));
              }
              read();
            }
            endPhase(tap + 1 == taps ? inFlight : kAnyCount, /*priority=*/1);
            next = product.accumulate(next, inputs);
            endPhase(kAnyCount, /*priority=*/0);
          }
          llvm::append_range(next, loaded);
          return next;
        });
    state.truncate(sumCount);
    awaitSums(state);
    waitInHalf(0);
    if (f.direct)
      awaitCopies(0);
    return state;
  }

  /// `priority` is that of the next phase.
  void endPhase(int pending, int priority) {
    gfx().schedulingBarrier(GfxBuilder::None);
    awaitCopies(pending);
    gfx().setPriority(priority);
    gfx().schedulingBarrier(GfxBuilder::None);
  }

  int countCopies() const {
    int count = 0;
    for (const OperandPipeline &pipeline : schedule.pipelines)
      count += pipeline.tileCopy.slots() * pipeline.tileCopy.block.taps;
    return count;
  }

  /// Hides what is known of a step. A load and its store are built apart, and
  /// must group the elements alike.
  Index anyStep(const Index &step) const {
    return tile.endStep.isConstant()
               ? b.index(b.i32(step), 0, tile.lastStep, true)
               : b.indexBelow(step, tile.endStep, true);
  }

  Index stageAt(const Index &count) const {
    return shared + count % schedule.config.stages * schedule.stageBytes;
  }

  ThreadCopy threadCopyOf(Side side, const Index &step) const {
    const OperandPipeline &pipeline = schedule.pipelines[side];
    return ThreadCopy(b, tile, side, pipeline, thread, step, {},
                      pipeline.direct);
  }

  Values load(const Index &step) {
    Values loaded = threadCopyOf(M, step).load();
    llvm::append_range(loaded, threadCopyOf(N, step).load());
    return loaded;
  }

  void store(const Index &step, ValueRange loaded, const Index &stage) {
    for (Side side : kSides)
      loaded = threadCopyOf(side, step)
                   .store(loaded, stage + schedule.pipelines[side].offset,
                          schedule.pipelines[side].pieceBytes, scaled);
  }

  /// Asks the scheduler to spread the loads evenly among the matrix
  /// instructions.
  void interleave(int loads) {
    using enum GfxBuilder::Kinds;
    auto group = [&](GfxBuilder::Kinds kind, int count) {
      if (count)
        gfx().scheduleGroup(kind, count);
    };
    int slices = std::clamp(loads, 1, 8), reads = product.readCount() / 2;
    auto part = [&](int total, int i) {
      return total * (i + 1) / slices - total * i / slices;
    };
    group(SharedRead, product.readCount() - reads);
    for (int i = 0; i < slices; ++i) {
      group(GlobalRead, part(loads, i));
      group(SharedRead, part(reads, i));
      group(Matrix, part(product.instructionCount() / 2, i));
    }
  }

  Index ringStage(Value offset) const {
    return shared + b.index(offset, 0, schedule.sharedBytes, true);
  }

  Values multiplyNextStage(ValueRange carried) {
    // LLVM makes slow code of a remainder here.
    Value size = b.i32(schedule.stageBytes), stage;
    if (schedule.config.stages == 2) {
      stage = b.make<arith::XOrIOp>(carried.back(), size);
    } else {
      Index ring = Index(schedule.stageBytes) * schedule.config.stages;
      stage = b.make<arith::AddIOp>(carried.back(), size);
      stage = b.select(b.condition(Predicate::inRange(
                           b.index(stage, 0, ring.max(), true), ring)),
                       stage, b.i32(0));
    }
    Values next = multiplyStage(carried.drop_back(), ringStage(stage));
    next.push_back(stage);
    return next;
  }

  Values multiplyStage(ValueRange sums, const Index &stage) {
    Values next;
    gfx().readApartFromLoads([&] { next = product.accumulate(sums, stage); });
    return next;
  }

  /// A loop over whole turns of the ring knows each stage's offset. Where that
  /// fits the 16 bits that a read has for it, no address needs to move.
  bool unrollsRing() const {
    constexpr int kReach = 48 << 10, kLeastTurns = 4;
    int stages = schedule.config.stages;
    const Tiling &tiling = schedule.tiling;
    // Only the typical sum says whether the larger code pays.
    int64_t meanSteps = std::min(
        tile.steps.max(), ceilDiv(tiling.axisK.size(tiling.typicalExtents()),
                                  tiling.tileK * tiling.splits)
                                  .constant() +
                              1);
    return (stages - 1) * schedule.stageBytes <= kReach &&
           meanSteps >= kLeastTurns * stages;
  }

  void copy(const Index &count, const Index &stage) {
    Index step = stepOf(b, tile, count);
    for (Side side : kSides) {
      const OperandPipeline &pipeline = schedule.pipelines[side];
      int number = 0, taps = pipeline.tileCopy.block.taps;
      threadCopyOf(side, step)
          .forEachCopy([&](const Buffer &buffer, const Coalescer::Load &load,
                           const Index &) {
            auto [slot, tap] = std::div(number++, taps);
            gfx().loadToShared(
                buffer, load.offset, load.valid,
                stage + pipeline.offset + tap * pipeline.tapBytes +
                    (b.waveId() * b.target.waveSize + slot * b.threads) * 16);
          });
    }
    // The scheduler could put the copies after most of the products.
    using enum GfxBuilder::Kinds;
    gfx().schedulingBarrier(Vector | Scalar | SharedRead);
  }

  /// Waits until all waves have at most `pending` copies in flight, and no
  /// read.
  void awaitCopies(int pending) {
    b.assembly(("s_waitcnt vmcnt(" + Twine(std::min(pending, kAnyCount)) +
                ") lgkmcnt(0)\n\ts_barrier")
                   .str(),
               "~{memory}", {}, {});
  }

  KernelBuilder &b;
  const Schedule &schedule;
  const Tile &tile;
  const WaveMma &product;
  Index thread;
  int64_t shared;
  bool scaled;
};

} // namespace

/// Whether `condition` holds in any thread. Overwrites a word for each wave at
/// `shared`, once all have read their last stage, and then frees them again.
static Value anyInWorkgroup(KernelBuilder &b, Value condition, int64_t shared) {
  auto &gfx = static_cast<GfxBuilder &>(b);
  Value inWave = gfx.anyLane(condition);
  int waves = b.threads / b.target.waveSize;
  if (waves == 1)
    return inWave;
  b.barrier();
  b.storeShared(shared + b.waveId() * 4, b.select(inWave, b.i32(1), b.i32(0)));
  b.barrier();
  Value word =
      b.loadShared(b.ops.getI32Type(), shared + b.laneId() % waves * 4);
  b.barrier();
  return gfx.anyLane(
      b.make<arith::CmpIOp>(arith::CmpIPredicate::ne, word, b.i32(0)));
}

static Values times(KernelBuilder &b, ValueRange sums, double factor) {
  Value constant = b.constant(b.ops.getF32Type(), factor);
  return llvm::map_to_vector(sums, [&](Value sum) -> Value {
    return b.make<arith::MulFOp>(sum, constant);
  });
}

/// Gives the lane's sums of a tile, as scalars.
static Values sumTile(KernelBuilder &b, const Schedule &schedule,
                      const Tile &tile, WaveMma &product) {
  product.enter(tile);
  auto position = [&](const Index &number) {
    return product.positionOf(number);
  };
  int64_t shared = b.allocateShared(schedule.sharedBytes, 256);
  bool scaled = schedule.contraction().scalesSubnormals;
  Values sums = MainLoop(b, schedule, tile, product, shared, scaled).run();
  if (scaled) {
    // An operand of 64 or more has overflowed. Then the tile is summed again,
    // by f32 instructions. Both sums are unscaled after the branch: in an
    // `else`, that would hold the first ones in registers during the second
    // loop.
    constexpr double kScale = kSubnormalScale * kSubnormalScale;
    auto sumAgain = [&] {
      WaveMma wide(b, schedule, /*widened=*/true);
      wide.enter(tile);
      return times(
          b, MainLoop(b, schedule, tile, wide, shared, /*scaled=*/false).run(),
          kScale);
    };
    Value overflow = isNan(b, nanUnlessFinite(b, chooseProbes(sums, position)));
    sums = b.ifElse(anyInWorkgroup(b, overflow, shared), sumAgain,
                    [&] { return sums; });
    sums = times(b, sums, 1 / kScale);
  }
  return repairSums(b, tile, sums, position);
}

static void storeTile(KernelBuilder &b, const Schedule &schedule,
                      const Tile &tile, const WaveMma &product,
                      ValueRange sums) {
  Epilogue epilogue(b, tile);
  SmallVector<Fragment> stored;
  for (int row = 0; row < product.rowRepeats(); ++row) {
    SmallVector<Fragment> fragments = product.fragments(sums, row);
    epilogue.compute(fragments);
    epilogue.store(fragments);
    llvm::append_range(stored, fragments);
  }
  if (schedule.config.moments)
    storeMoments(b, schedule, tile, stored, product.getOrigin());
}

static void buildStreamK(KernelBuilder &b, const Schedule &schedule,
                         WaveMma &product, const Index &workgroup) {
  Segments segments(b, schedule.tiling);
  segments.forEachTile(workgroup, {}, [&](const Tile &tile, ValueRange) {
    Values sums = sumTile(b, schedule, tile, product);
    b.ifElse(
        segments.isWhole(),
        [&] {
          storeTile(b, schedule, tile, product, sums);
          return Values();
        },
        [&] {
          for (int row = 0; row < product.rowRepeats(); ++row)
            segments.store(product.fragments(sums, row));
          return Values();
        });
    // The next tile overwrites the stages.
    b.barrier();
    return Values();
  });
}

void contract::buildWaveKernel(KernelBuilder &b, const Schedule &schedule) {
  WaveMma product(b, schedule);
  const Tiling &tiling = schedule.tiling;
  if (tiling.streamWorkgroups)
    return b.forEachWorkgroup(tiling.streamWorkgroups,
                              [&](const Index &number) {
                                buildStreamK(b, schedule, product, number);
                              });
  LoopPoint extents = extentsOf(b, schedule.contraction());
  b.forEachWorkgroup(tiling.tileCount(extents), [&](const Index &number) {
    Tile tile(tiling, b.context(), extents, number);
    hoistInvariants(b, tile);
    storeTile(b, schedule, tile, product, sumTile(b, schedule, tile, product));
  });
}
