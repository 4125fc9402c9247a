// Derives tiles, thread layout and grid from a config.

#include "Schedule.h"

#include <numeric>

using namespace dnn;
using namespace dnn::reduce;
using llvm::divideCeilSigned;

ArrayRef<Parameters::Field> Parameters::fields() {
  static const Field all[] = {{"lanes", &Parameters::lanes, 1, 1024},
                              {"repeat", &Parameters::repeat, 1, 16},
                              {"split", &Parameters::split, 1, 65536},
                              {"stage", &Parameters::stage, 0, 1},
                              {"threads", &Parameters::threads, 32, 1024},
                              {"tile0", &Parameters::tile0, 1, 64},
                              {"tile1", &Parameters::tile1, 1, 32},
                              {"tile2", &Parameters::tile2, 1, 32},
                              {"unroll", &Parameters::unroll, 1, 16},
                              {"window", &Parameters::window, 1, 64}};
  return all;
}

Parameters Parameters::of(const Config &config) {
  Parameters parameters;
  for (const Field &field : fields())
    parameters.*field.member = config.get(field.name, parameters.*field.member);
  return parameters;
}

Config Parameters::config() const {
  Config config;
  for (const Field &field : fields())
    config.set(field.name, this->*field.member);
  return config;
}

/// The smallest size that covers `extent` in as few pieces as `most` does.
static int64_t balanced(int64_t extent, int64_t most) {
  return divideCeilSigned(extent, divideCeilSigned(extent, most));
}

static Items itemsOf(const Nest &nest, ArrayRef<int64_t> tiles, bool reduced) {
  // Taps that are not unrolled come right after the contiguous loop, so that
  // what they share is still in the cache.
  SmallVector<unsigned> order(nest.mainLoops);
  order.insert(order.begin() + !order.empty(), nest.taps.begin(),
               nest.taps.end());
  if (nest.openLoop && llvm::is_contained(order, *nest.openLoop)) {
    llvm::erase(order, *nest.openLoop);
    order.push_back(*nest.openLoop);
  }

  Items items;
  for (unsigned loop : order) {
    if (nest.isReduced(loop) != reduced)
      continue;
    items.points *= tiles[loop];
    if (int64_t count = divideCeilSigned(nest.extents[loop], tiles[loop]);
        count > 1)
      items.digits.push_back({loop, count, 1});
  }

  // A transposition runs in square blocks, for whole cache lines on both sides.
  constexpr int64_t block = 8;
  if (nest.transposes && items.digits.size() >= 2 &&
      items.digits[0].loop == nest.mainLoops[0]) {
    SmallVector<Items::Digit> low;
    for (Items::Digit &digit : MutableArrayRef(items.digits).take_front(2)) {
      low.push_back({digit.loop, std::min(digit.count, block), 1});
      digit = {digit.loop, divideCeilSigned(digit.count, block), block};
    }
    items.digits.insert(items.digits.begin(), low.begin(), low.end());
  }
  for (const Items::Digit &digit : items.digits)
    items.count *= digit.count;
  return items;
}

Schedule::Schedule(const Nest &nest, const Parameters &parameters,
                   const Target &target)
    : Parameters(parameters), tiles(nest.extents.size(), 1) {
  for (auto [loop, tile] :
       llvm::zip(nest.mainLoops, std::array{tile0, tile1, tile2}))
    tiles[loop] = std::min(tile, nest.extents[loop]);
  int64_t budget = window;
  for (unsigned loop : nest.taps) {
    tiles[loop] = balanced(nest.extents[loop], budget);
    budget /= tiles[loop];
  }
  parallel = itemsOf(nest, tiles, /*reduced=*/false);
  reduced = itemsOf(nest, tiles, /*reduced=*/true);

  const auto *fastest = llvm::find_if(nest.mainLoops, [&](unsigned loop) {
    return tiles[loop] < nest.extents[loop];
  });
  rows = lanes > 1 &&
         (parallel.count == 1 ||
          (fastest != nest.mainLoops.end() && nest.isReduced(*fastest)));
  columns = std::max<int64_t>(threads / lanes, 1);
  if (rows) {
    shuffled = std::min<int64_t>(lanes, target.waveSize);
  } else if (columns * lanes == threads && llvm::isPowerOf2_64(threads)) {
    shuffled = std::max<int64_t>(target.waveSize / columns, 1);
  } else if (lanes > 1) {
    columns = balanced(parallel.count, columns);
  }
  meetings = std::max<int64_t>(lanes / shuffled, 1);

  itemsPerGroup = columns * repeat;
  if (stage)
    planStaging(nest);
  workgroups = divideCeilSigned(parallel.count, itemsPerGroup);
  steps = divideCeilSigned(reduced.count, lanes * unroll * split);
}

bool Schedule::endsRagged(const Nest &nest, const Items &items) const {
  if (items.digits.size() != 1)
    return false;
  unsigned loop = items.digits.front().loop;
  int64_t unit = nest.extents[loop];
  if (nest.openLoop == loop)
    unit /= *nest.op.getMaxBatch();
  return unit % tiles[loop] != 0;
}

int64_t reduce::slabElements(const Nest &nest, const Nest::Operand &term,
                             unsigned loop) {
  std::optional<unsigned> coordinate = term.coordinateOf(loop);
  if (!coordinate || term.view.getSizes()[*coordinate] != nest.extents[loop])
    return 0;
  int64_t stride = term.view.getStrides()[*coordinate];
  int64_t span = term.view.getSpan() - term.view.getOffset();
  return span == stride * nest.extents[loop] ? stride : 0;
}

void Schedule::planStaging(const Nest &nest) {
  if (parallel.digits.empty() || parallel.digits.back().scale != 1 ||
      nest.terms().empty())
    return;
  auto [loop, count, scale] = parallel.digits.back();
  // A workgroup's first slab starts on a vector.
  int64_t multiple = 1, bytes = 0;
  for (const Nest::Operand &term : nest.terms()) {
    int64_t slab = slabElements(nest, term, loop) * term.elementBytes;
    if (slab == 0 || slab > (1 << 20))
      return;
    slab *= tiles[loop];
    multiple = std::max(multiple, kVectorBytes / std::gcd(slab, kVectorBytes));
    bytes += slab;
  }
  int64_t itemsPerSlab = parallel.count / count;
  slabs = itemsPerGroup / itemsPerSlab / multiple * multiple;
  stagedBytes = slabs * bytes;
  if (slabs)
    itemsPerGroup = slabs * itemsPerSlab;
}
