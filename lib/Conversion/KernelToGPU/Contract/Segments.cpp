// Walks a worker's share of stream-K, and joins the sums of all shares.

#include "Segments.h"
#include "Lower.h"

#include <numeric>

using namespace dnn;
using namespace dnn::contract;

Segments::Segments(KernelBuilder &b, const Tiling &tiling)
    : b(b), tiling(tiling), extents(extentsOf(b, *tiling.contraction)),
      streamK(tiling, extents) {}

void Segments::forEachTile(
    const Index &workgroup, ValueRange initial,
    function_ref<Values(const Tile &, ValueRange)> body) {
  const auto &[_, workers, rounds, leftovers, steps, share] = streamK;
  Index worker = workgroup / tiling.clusterSize();
  rank = workgroup % tiling.clusterSize();
  // In the steps of all leftovers. A share beyond them has no segment.
  Index begin = worker * share, end = minOf(begin + share, leftovers * steps);
  Index first = begin / steps;
  Index segments =
      (ceilDiv(end, steps) - first) * minOf(maxOf(end - begin, 0), 1);

  b.loop(
      rounds + segments, initial, [&](const Index &item, ValueRange carried) {
        whole = b.condition(Predicate::less(item, rounds));
        auto choose = [&](const Index &ofWhole, const Index &ofSegment,
                          const Index &limit) {
          auto value = [&](const Index &index) {
            return limit.fitsI32() ? b.i32(index) : b.i64(index);
          };
          Value chosen = b.select(whole, value(ofWhole), value(ofSegment));
          return b.indexBelow(b.index(chosen, 0, limit.max() - 1, true), limit,
                              true);
        };
        Index leftover = first + item - rounds;
        Index from = maxOf(begin - leftover * steps, 0),
              to = minOf(end - leftover * steps, steps);
        Tile tile(tiling, b.context(), extents,
                  choose(item * workers + worker, rounds * workers + leftover,
                         tiling.tileCount(extents)),
                  rank);
        tile.firstStep = choose(0, from, steps);
        tile.steps = choose(steps - 1, to - from - 1, steps) + 1;
        slot = choose(0, worker + leftover, streamK.countSlots());
        hoistInvariants(b, tile);
        return body(tile, carried);
      });
}

void Segments::store(ArrayRef<Fragment> fragments, int tap) {
  for (const auto &[row, column, values] : fragments)
    b.store(bind(), streamK.offsetOf(slot, rank, tap, row, column),
            values.front());
}

/// `offset` is within a slot.
Value Segments::addSlots(const Index &leftover, const Index &offset,
                         int width) {
  // So many loads are in flight at once.
  constexpr int kBatch = 4;
  auto [first, last] = streamK.workersOf(leftover);
  Type accumulator = tiling.contraction->accumulator;
  Values sums = b.loop(
      ceilDiv(last - first + 1, kBatch), b.zero(vectorOf(accumulator, width)),
      [&](const Index &batch, ValueRange carried) {
        Values terms;
        for (int i = 0; i < kBatch; ++i) {
          Index worker = first + batch * kBatch + i;
          terms.push_back(b.load(
              bind(), streamK.offsetOf(worker + leftover, 0, 0, 0, 0) + offset,
              width, Predicate::less(worker, last + 1)));
        }
        Value sum = carried.front();
        for (Value term : terms)
          sum = accumulator.isInteger() ? b.make<arith::AddIOp>(sum, term)
                                        : b.make<arith::AddFOp>(sum, term);
        return Values{sum};
      });
  return sums.front();
}

void Segments::buildJoinKernel() {
  int width = std::gcd(tiling.tile[N], 8), across = tiling.tile[N] / width;
  int vectors = tiling.tile[M] * across;
  Index counts[] = {maxOf(streamK.leftovers, 1), tiling.clusterSize(),
                    tiling.columnTaps(), ceilDiv(Index(vectors), b.threads)};
  Index count =
      std::reduce(counts, std::end(counts), Index(1), std::multiplies<Index>());
  b.forEachWorkgroup(count, [&](const Index &workgroup) {
    SmallVector<Index> at = delinearize(workgroup, counts);
    const Index &leftover = at[0], &rank = at[1], &tap = at[2];
    Index vector = at[3] * b.threads + b.threadId();
    b.when(Predicate::inRange(leftover, streamK.leftovers) &
               Predicate::inRange(vector, vectors),
           [&] {
             Tile tile(tiling, b.context(), extents,
                       b.indexBelow(streamK.rounds * streamK.workers + leftover,
                                    tiling.tileCount(extents), true),
                       rank);
             if (tiling.columnTaps() > 1)
               tiling.patch->locateTap(tap, tile.base);
             Fragment fragment{vector / across % tiling.tile[M],
                               vector % across * width};
             Epilogue epilogue(b, tile);
             epilogue.prefetch(fragment.row, fragment.column, width);
             fragment.values = {addSlots(
                 leftover,
                 streamK.offsetOf(0, rank, tap, fragment.row, fragment.column),
                 width)};
             epilogue.compute(fragment);
             epilogue.store(fragment);
           });
  });
}
