// The persistent kernel whose producers fill a ring of stages for wgmma.

#include "../Contract/Lower.h"
#include "../Contract/Repair.h"
#include "../Contract/Segments.h"
#include "StagedOutput.h"
#include "dnn/Schedule/Contract/Bf16x3.h"

using namespace dnn;
using namespace dnn::contract;

namespace {

/// Stage s has a barrier `full`, at which its producer arrives, and `empty`, at
/// which each consuming warp does. Both sides count steps modulo twice the
/// number of stages: the count gives the stage, and the parity of its barriers'
/// phase.
class WarpgroupKernel {
public:
  WarpgroupKernel(HopperBuilder &b, const Schedule &schedule)
      : b(b), schedule(schedule), stages(schedule.config.stages),
        cluster(schedule.tiling.clusterSize()),
        extents(extentsOf(b, schedule.contraction())),
        ring(b.allocateShared(stages * schedule.stageBytes, 1024)),
        staging(
            b.allocateShared(schedule.mmaWaves() * 4 * stagingBytes(), 1024)),
        barriers(b.allocateShared(16 * stages)), output(b, schedule) {
    for (Side side : kSides) {
      const OperandPipeline &pipeline = schedule.pipelines[side];
      if (pipeline.map) {
        maps[side] = b.bindTensorMap(
            *pipeline.map, schedule.contraction().operands[side].buffer);
        mappedBytes += pipeline.layout.bytes() * schedule.tiling.copiesOf(side);
      }
      copies |= pipeline.direct;
      stores |= pipeline.usesRegisters();
    }
  }

  void build() {
    const Tiling &tiling = schedule.tiling;
    if (tiling.streamWorkgroups)
      segments.emplace(b, tiling);
    std::tie(workgroup, workgroups) =
        segments ? b.persistentGrid(tiling.streamWorkgroups, 0, cluster)
                 : b.persistentGrid(tiling.tileCount(extents) * cluster,
                                    schedule.resident, cluster);
    b.when(Predicate::equal(b.threadId(), 0), [&] {
      for (int stage = 0; stage < stages; ++stage) {
        b.initBarrier(full(stage),
                      (mappedBytes > 0) + kWarpgroup * (copies + stores));
        b.initBarrier(empty(stage), schedule.mmaWaves() * 4 * cluster);
      }
      for (Value map : {maps[M], maps[N], output.outputMap()})
        if (map)
          b.prefetchMap(map);
    });
    b.publishBarriers(cluster > 1);
    b.awaitInputsHere();

    Index group = b.waveId() / 4;
    auto role = [&](int first, int count) {
      return b.index(b.i32(group - first), 0, count - 1, true);
    };
    b.ifElse(
        b.condition(Predicate::inRange(group, schedule.mmaWaves())),
        [&] {
          b.setRegisters(schedule.consumerRegisters, schedule.registers);
          consume(role(0, schedule.mmaWaves()));
          return Values();
        },
        [&] {
          b.setRegisters(schedule.producerRegisters, schedule.registers);
          Index producer = role(schedule.mmaWaves(), schedule.config.producers);
          // The copy engine needs only one thread.
          b.when(copies || stores ? Predicate() : leader(),
                 [&] { produce(producer); });
          return Values();
        });
    // Nobody may leave while a neighbour can still arrive at its barriers.
    if (cluster > 1)
      b.syncCluster();
  }

private:
  int stagingBytes() const {
    return schedule.stagingBuffers * Schedule::kStagingBytes;
  }
  Index full(const Index &turn) const { return barriers + turn % stages * 16; }
  Index empty(const Index &turn) const { return full(turn) + 8; }
  Index tileAt(const Index &turn, Side side) const {
    return ring + turn % stages * schedule.stageBytes +
           schedule.pipelines[side].offset;
  }
  Index asTurn(Value value) { return b.index(value, 0, 2 * stages - 1, true); }
  Index asChunk(Value value) {
    return b.index(value, 0, schedule.stagingBuffers - 1, true);
  }
  Value nextTurn(const Index &turn) {
    Value stays = b.condition(Predicate::inRange(turn, 2 * stages - 1));
    return b.select(stays, b.i32(turn + 1), b.i32(0));
  }
  Predicate leader() { return Predicate::equal(b.threadId() % kWarpgroup, 0); }

  void forEachTile(ValueRange initial,
                   function_ref<Values(const Tile &, ValueRange)> body) {
    if (segments)
      return segments->forEachTile(workgroup, initial, body);
    int64_t period = b.target.computeUnits * schedule.resident / cluster;
    b.loop(workgroup / cluster, schedule.tiling.tileCount(extents),
           maxOf(workgroups / cluster, 1), initial,
           [&](const Index &number, ValueRange carried) {
             Tile tile(schedule.tiling, b.context(), extents, number,
                       workgroup % cluster, period);
             hoistInvariants(b, tile);
             return body(tile, carried);
           });
  }

  void produce(const Index &producer) {
    forEachTile(b.i32(0), [&](const Tile &tile, ValueRange carried) {
      return b.loop(
          tile.steps, carried, [&](const Index &count, ValueRange carried) {
            Index turn = asTurn(carried.front());
            // Producers take steps in turn, so that several steps' loads are in
            // flight.
            b.when(Predicate::equal(turn % schedule.config.producers, producer),
                   [&] { fill(tile, stepOf(b, tile, count), turn); });
            return Values{nextTurn(turn)};
          });
    });
  }

  void fill(const Tile &tile, const Index &step, const Index &turn) {
    std::optional<ThreadCopy> threadCopies[2];
    Values loaded[2];
    for (Side side : kSides) {
      const OperandPipeline &pipeline = schedule.pipelines[side];
      if (!pipeline.map)
        threadCopies[side].emplace(b, tile, side, pipeline,
                                   b.threadId() % kWarpgroup, step);
      if (pipeline.usesRegisters())
        loaded[side] = threadCopies[side]->load();
    }
    b.wait(empty(turn), 1 - turn / stages);

    if (mappedBytes)
      b.when(copies || stores ? leader() : Predicate(), [&] {
        b.arriveExpecting(full(turn), mappedBytes);
        for (Side side : kSides)
          for (int tap = 0; maps[side] && tap < tile.tiling.copiesOf(side);
               ++tap)
            loadBoxes(tile, side, step, tap, turn);
      });
    for (Side side : kSides)
      if (schedule.pipelines[side].direct)
        threadCopies[side]->forEachCopy([&](const Buffer &buffer,
                                            const Coalescer::Load &load,
                                            const Index &to) {
          b.copyAsync(buffer, load, tileAt(turn, side) + to);
        });
    if (copies)
      b.arriveAfterCopies(full(turn));
    for (Side side : kSides)
      if (schedule.pipelines[side].usesRegisters())
        threadCopies[side]->store(loaded[side], tileAt(turn, side),
                                  schedule.pipelines[side].pieceBytes);
    if (stores) {
      b.fenceAsync();
      b.arrive(full(turn));
    }
  }

  void loadBoxes(const Tile &tile, Side side, const Index &step, int tap,
                 const Index &turn) {
    const OperandPipeline &pipeline = schedule.pipelines[side];
    const TileLayout &layout = pipeline.layout;
    int sharers = schedule.tiling.cluster[1 - side];
    Index line = workgroup % sharers * (layout.lines / sharers);
    for (int panel = 0; panel < layout.panels(); ++panel) {
      Index along = panel * layout.panelBytes / layout.elementBytes;
      LoopPoint point = tile.base;
      tile.locate(side, layout.isKMajor ? line : along, point);
      tile.locateK(step, layout.isKMajor ? along : line, point);
      if (tile.tiling.patch)
        tile.tiling.patch->locateTap(tap, point);
      b.loadBox(maps[side], pipeline.map->locate(point, b.context()),
                tileAt(turn, side) + tap * pipeline.tapBytes +
                    panel * layout.panelStride() + line * layout.panelBytes,
                full(turn), sharers);
    }
  }

  /// Hands back the stage before `turn`, if `used`.
  void releaseBefore(const Index &turn, const Predicate &used) {
    b.when(used & Predicate::inRange(b.laneId(), cluster), [&] {
      Index barrier = empty(turn + stages - 1);
      if (cluster > 1)
        b.arriveAt(barrier, b.laneId());
      else
        b.arrive(barrier);
    });
  }

  /// Where a consumer's share of the tile starts.
  using Origin = std::array<Index, 2>;

  /// Starts the products of one stage, with these pieces of its operands.
  void multiply(MutableArrayRef<Value> sums, const Index &turn,
                const Origin &origin, std::array<int, 2> pieces = {}) {
    const Tiling &tiling = schedule.tiling;
    auto descriptor = [&](Side side, int tap, int line, int k) {
      const OperandPipeline &pipeline = schedule.pipelines[side];
      Index start = tileAt(turn, side) + pieces[side] * pipeline.pieceBytes;
      // The next tap's panel starts a few lines further on.
      if (tiling.isPatch(side) && tiling.patch->isSummed)
        return b.descriptor(pipeline.layout, start, origin[side],
                            k + tiling.patch->starts.front(),
                            tiling.patch->slides.front().dilation *
                                pipeline.layout.panelBytes);
      if (tiling.isPatch(side))
        line += tiling.patch->starts[tap];
      else
        start += tap * pipeline.tapBytes;
      return b.descriptor(pipeline.layout, start, origin[side] + line, k,
                          pipeline.layout.panelStride());
    };
    for (int tap = 0; tap < tiling.taps(); ++tap)
      for (int k = 0; k < tiling.tileK; k += schedule.contraction().mma.k)
        for (auto [i, sum] : llvm::enumerate(sums)) {
          Value rows = descriptor(M, tap, i * 64, k);
          sum = b.multiply(schedule, sum, rows, descriptor(N, tap, 0, k));
        }
  }

  void awaitStage(const Index &turn) {
    b.wait(full(turn), turn / stages);
    // Threads that copy asynchronously cannot fence their own data.
    if (copies)
      b.fenceAsync();
    b.beginProducts();
  }

  /// Gives a tile's sums, and then the next turn.
  Values sumSteps(const Tile &tile, const Origin &origin, Value firstTurn) {
    Values initial(
        schedule.share(M) / 64,
        b.zeroSums(schedule.contraction().accumulator, schedule.columns()));
    initial.push_back(firstTurn);
    Values results = b.loop(tile.steps, initial,
                            [&](const Index &count, ValueRange carried) {
                              Index turn = asTurn(carried.back());
                              Values sums(carried.drop_back());
                              awaitStage(turn);
                              multiply(sums, turn, origin);
                              b.commitProducts();
                              // This step's products run on while the previous
                              // stage is handed back.
                              b.awaitProducts(1);
                              releaseBefore(turn, Predicate::less(0, count));
                              sums.push_back(nextTurn(turn));
                              return sums;
                            });
    Value turn = results.pop_back_val();
    Values sums = b.takeSums(results);
    releaseBefore(asTurn(turn), Predicate::less(0, tile.steps));
    sums.push_back(turn);
    return sums;
  }

  /// The same for operands as bf16x3. While one consumer adds a step to its
  /// totals, another's products run.
  Values sumStepsOfBf16x3(const Tile &tile, const Origin &origin,
                          Value firstTurn) {
    Type f32 = b.ops.getF32Type();
    Values initial(schedule.share(M) * schedule.share(N) / kWarpgroup,
                   b.zero(f32));
    initial.push_back(firstTurn);
    return b.loop(tile.steps, initial, [&](const Index &, ValueRange carried) {
      Index turn = asTurn(carried.back());
      Values sums(schedule.share(M) / 64);
      awaitStage(turn);
      for (std::array<int, 2> pieces : kPieceProducts)
        multiply(sums, turn, origin, pieces);
      b.commitProducts();
      Values totals = b.takeSums(sums);
      releaseBefore(turn + 1, {});
      for (auto [total, before] : llvm::zip(totals, carried))
        total = b.make<arith::AddFOp>(before, total);
      totals.push_back(nextTurn(turn));
      return totals;
    });
  }

  /// Where wgmma puts a thread's sums.
  std::pair<Index, Index> positionOf(const Origin &origin,
                                     const Index &number) {
    int perBlock = schedule.share(N) / 2;
    return {origin[M] + number / perBlock * 64 + b.waveId() % 4 * 16 +
                number / 2 % 2 * 8 + b.laneId() / 4,
            origin[N] + number % perBlock / 4 * 8 + b.laneId() % 4 * 2 +
                number % 2};
  }

  Values sumsOfTap(ArrayRef<Value> sums, int tap) const {
    int each = schedule.share(N) / 2;
    Values own;
    for (; !sums.empty(); sums = sums.drop_front(schedule.columns() / 2))
      llvm::append_range(own, sums.slice(size_t(tap) * each, each));
    return own;
  }

  void storeSegment(const Origin &origin, ArrayRef<Value> sums, int tap) {
    for (size_t number = 0; number < sums.size(); number += 2) {
      auto [row, column] = positionOf(origin, number);
      segments->store(Fragment{row, column, {b.concat(sums.slice(number, 2))}},
                      tap);
    }
  }

  void consume(const Index &consumer) {
    Origin origin = {consumer / schedule.waves[N] * schedule.share(M),
                     consumer % schedule.waves[N] * schedule.share(N)};
    Index buffers = staging + (consumer * 4 + b.waveId() % 4) * stagingBytes();

    forEachTile({b.i32(0), b.i32(0)}, [&](const Tile &tile, ValueRange turns) {
      output.begin(tile, origin[M], origin[N]);
      Values sums = schedule.contraction().pieces > 1
                        ? sumStepsOfBf16x3(tile, origin, turns[0])
                        : sumSteps(tile, origin, turns[0]);
      Value turn = sums.pop_back_val();
      Index chunk = asChunk(turns[1]);
      for (int tap = 0; tap < schedule.tiling.columnTaps(); ++tap) {
        Tile part = tile;
        if (tap) {
          schedule.tiling.patch->locateTap(tap, part.base);
          output.begin(part, origin[M], origin[N]);
        }
        Values own =
            repairSums(b, part, sumsOfTap(sums, tap), [&](const Index &number) {
              return positionOf(origin, number);
            });
        auto write = [&] { return output.write(part, own, buffers, chunk); };
        if (!segments) {
          chunk = write();
          continue;
        }
        chunk = asChunk(b.ifElse(
                             segments->isWhole(),
                             [&] { return Values{b.i32(write())}; },
                             [&] {
                               storeSegment(origin, own, tap);
                               return Values{b.i32(chunk)};
                             })
                            .front());
      }
      return Values{turn, b.i32(chunk)};
    });
    output.finish();
  }

  HopperBuilder &b;
  const Schedule &schedule;
  int stages, cluster;
  LoopPoint extents;
  int64_t ring, staging, barriers;
  StagedOutput output;
  Index workgroup, workgroups;
  std::optional<Segments> segments;

  Value maps[2];
  /// How a stage is filled: by the copy engine, by cp.async, from registers.
  int mappedBytes = 0;
  bool copies = false, stores = false;
};

} // namespace

void contract::buildWarpgroupKernel(KernelBuilder &b,
                                    const Schedule &schedule) {
  WarpgroupKernel(static_cast<HopperBuilder &>(b), schedule).build();
}
