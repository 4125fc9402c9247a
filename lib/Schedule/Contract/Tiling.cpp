// The order of tiles, and the steps that each one sums.

#include "dnn/Schedule/Contract/Tiling.h"

using namespace dnn;
using namespace dnn::contract;

static SmallVector<Index> pick(ArrayRef<Index> values,
                               ArrayRef<unsigned> loops) {
  return llvm::map_to_vector(loops,
                             [&](unsigned loop) { return values[loop]; });
}

static Index product(ArrayRef<Index> extents, ArrayRef<unsigned> loops) {
  Index result = 1;
  for (unsigned loop : loops)
    result = result * extents[loop];
  return result;
}

static void assign(LoopPoint &point, ArrayRef<unsigned> loops,
                   const Index &position, ArrayRef<Index> extents) {
  for (auto [loop, value] :
       llvm::zip(loops, delinearize(position, pick(extents, loops))))
    point[loop] = value;
}

Index Axis::size(ArrayRef<Index> extents) const {
  ArrayRef<unsigned> all = loops;
  if (gap)
    return product(extents, all.drop_back()) * (extents[all.back()] + gap);
  return product(extents, all.drop_back(paddedLoops)) *
         (ceilDiv(product(extents, all.take_back(paddedLoops)), padding) *
          padding);
}

Predicate Axis::locate(const Index &position, ArrayRef<Index> extents,
                       LoopPoint &point) const {
  int count = gap ? 1 : paddedLoops;
  ArrayRef<unsigned> outer = ArrayRef(loops).drop_back(count);
  ArrayRef<unsigned> inner = ArrayRef(loops).take_back(count);
  Index length = product(extents, inner),
        padded = ceilDiv(length, padding) * padding + gap;
  Index within = gap && outer.empty() ? position : position % padded;
  assign(point, outer, position / padded, extents);
  assign(point, inner, within, extents);
  return Predicate::inRange(position, size(extents)) &
         Predicate::inRange(within, length);
}

/// Dividing by a trimmed extent is a multiplication that is exact below this.
constexpr int64_t kReciprocalScale = 1 << 16;

bool Tiling::canTrim() const {
  if (axisK.loops.size() < 2 || axisK.paddedLoops > 1)
    return false;
  unsigned inner = axisK.loops.back();
  int64_t outer = contraction->volume(ArrayRef(axisK.loops).drop_back());
  auto trims = [&](unsigned loop) {
    return llvm::any_of(contraction->trims,
                        [&](const Trim &t) { return t.loop == loop; });
  };
  return llvm::any_of(axisK.loops, trims) && !trims(inner) &&
         contraction->sizeOf(axisK.loops).isStatic() &&
         llvm::alignTo(contraction->extents[inner], axisK.padding) % tileK ==
             0 &&
         outer * outer < kReciprocalScale;
}

bool Tiling::leavesDomain() const {
  const Contraction &c = *contraction;
  kernel::ViewAttr domain = c.op.getDomainAttr();
  // The zeros in a gap meet pixels of the image.
  if (axisK.gap)
    return true;
  if (!domain || !c.accumulator.isF32())
    return false;
  IndexContext context;
  SmallVector<Index> point = anyPoint(c.sizes, context);
  for (auto [expression, size] :
       llvm::zip(domain.getMap().getResults(), domain.getSizes())) {
    Index coordinate = evaluate(expression, point);
    bool trimmed = llvm::any_of(c.trims, [&](const Trim &trim) {
      return trim.coordinate == expression && trim.size == size &&
             (!trim.loop || canTrim());
    });
    if (coordinate.min() < 0 ||
        (!trimmed &&
         !Predicate::inRange(coordinate, context.size(size)).isAlways()))
      return true;
  }
  return false;
}

Index Tiling::tilesAlong(Side side, ArrayRef<Index> extents) const {
  return ceilDiv(axes[side].size(extents), tile[side] * cluster[side]);
}

Index Tiling::tileCount(ArrayRef<Index> extents) const {
  return tilesAlong(M, extents) * tilesAlong(N, extents) *
         product(extents, contraction->batchLoops) * splitCount(extents);
}

Index Tiling::splitCount(ArrayRef<Index> extents) const {
  std::optional<unsigned> loop = contraction->splitLoop;
  return loop && !contraction->sizes[*loop].isStatic() ? extents[*loop]
                                                       : splits;
}

int64_t Tiling::mostSteps() const {
  IndexContext context(contraction->facts);
  return ceilDiv(axisK.size(context.sizes(contraction->sizes)), tileK).max();
}

LoopPoint Tiling::typicalExtents() const {
  return LoopPoint(ArrayRef(contraction->extents));
}

/// Whether neighbouring batch points interleave in the output, as groups and
/// stride phases do; they then share cache lines and should run together.
static bool batchIsInnermost(const Contraction &c) {
  if (c.batchLoops.empty())
    return false;
  int64_t widest = 0;
  for (const Operand &operand : c.operands)
    for (unsigned loop : operand.loops)
      widest = std::max(widest, c.strideOf(c.outputView, loop));
  return !c.trims.empty() ||
         c.strideOf(c.outputView, c.batchLoops.front()) < widest;
}

Tile::Tile(const Tiling &tiling, IndexContext &context, ArrayRef<Index> extents,
           Index number, const Index &rank, int64_t period)
    : tiling(tiling), context(context), extents(extents), base(extents.size()) {
  const Contraction &c = *tiling.contraction;
  Index count = tiling.tileCount(extents), splits = tiling.splitCount(extents);
  if (int dies = c.target.getDies(); tiling.byDie && dies > 1) {
    // The hardware deals workgroups out to the dies in turn.
    Index die = number % dies;
    number = die * (count / dies) + minOf(die, count % dies) + number / dies;
    number = minOf(number, count.max() - 1);
  }

  Index down = tiling.tilesAlong(M, extents),
        across = tiling.tilesAlong(N, extents);
  Index batches = product(extents, c.batchLoops), batch, inPlane, part;
  if (batchIsInnermost(c)) {
    Index rest = number / batches;
    batch = number % batches;
    // Phases differ in length, so a workgroup should not always get the same
    // one.
    if (!c.trims.empty() && period && batches.isConstant() &&
        period % batches.constant() == 0)
      batch = (batch + number / period) % batches;
    inPlane = rest % (down * across);
    part = rest / (down * across);
  } else {
    inPlane = number % (down * across);
    part = number / (down * across) % splits;
    batch = number / (down * across) / splits;
  }
  assign(base, c.batchLoops, minOf(batch, batches.max() - 1), extents);
  if (c.splitLoop)
    base[*c.splitLoop] = minOf(part, splits.max() - 1);

  // Tiles that run together should cover a squarish patch, to share their
  // inputs.
  auto usual = [&](Side side) {
    return tiling.tilesAlong(side, tiling.typicalExtents()).constant();
  };
  int64_t band = tiling.band      ? tiling.band
                 : usual(N) <= 8  ? 1
                 : usual(M) <= 16 ? 16
                                  : 8;
  Index first = inPlane / (across * band) * band,
        within = inPlane % (across * band);
  Index height = down.isMultipleOf(band) ? Index(band)
                                         : maxOf(minOf(down - first, band), 1);
  Index index[2] = {minOf(first + within % height, down.max() - 1),
                    minOf(within / height, across.max() - 1)};
  Index ranks[2] = {rank % tiling.cluster[M], rank / tiling.cluster[M]};
  for (Side side : kSides)
    origin[side] =
        (index[side] * tiling.cluster[side] + ranks[side]) * tiling.tile[side];
  countSteps();
}

Tile::Tile(const Tiling &tiling, IndexContext &context)
    : tiling(tiling), context(context),
      extents(context.sizes(tiling.contraction->sizes)), base(extents.size()) {
  const Contraction &c = *tiling.contraction;
  for (unsigned loop = 0; loop < base.size(); ++loop)
    if (loop == c.splitLoop || llvm::is_contained(c.batchLoops, loop))
      base[loop] = context.below(c.sizes[loop], true);
  for (Side side : kSides) {
    int64_t tiles =
        tiling.tilesAlong(side, extents).max() * tiling.cluster[side];
    origin[side] = context.variable(0, tiles - 1, true) * tiling.tile[side];
  }
  countSteps();
}

void Tile::countSteps() {
  const Contraction &c = *tiling.contraction;
  const Axis &axis = tiling.axisK;
  steps = endStep = ceilDiv(axis.size(extents), tiling.tileK);
  lastStep = steps.max() - 1;

  LoopPoint trimmed = extents;
  Index any = 1;
  for (const Trim &trim : c.trims) {
    Index room = maxOf(
        ceilDiv(trim.size - evaluate(trim.coordinate, base), trim.factor), 0);
    any = minOf(any, room);
    if (trim.loop)
      trimmed[*trim.loop] = minOf(trimmed[*trim.loop], maxOf(room, 1));
  }
  if (tiling.canTrim()) {
    ArrayRef<unsigned> outer = ArrayRef(axis.loops).drop_back();
    innerSteps = steps.constant() / c.volume(outer);
    steps = product(trimmed, outer) * innerSteps;
    for (size_t i = 0; i < outer.size(); ++i) {
      outerStrides.push_back(product(trimmed, outer.drop_front(i + 1)));
      outerReciprocals.push_back(
          ceilDiv(kReciprocalScale, outerStrides.back()));
    }
  }
  steps = steps * any;

  // The parts differ by at most one step.
  if (c.splitLoop) {
    Index part = base[*c.splitLoop], splits = tiling.splitCount(extents);
    Index each = steps / splits, extra = steps % splits;
    firstStep = part * each + minOf(part, extra);
    steps = each + minOf(maxOf(extra - part, 0), 1);
  }
}

Predicate Tile::locate(Side side, const Index &position,
                       LoopPoint &point) const {
  return tiling.axes[side].locate(origin[side] + position, extents, point);
}

Predicate Tile::locateCopied(Side side, const Index &row,
                             LoopPoint &point) const {
  if (!tiling.isPatch(side)) {
    locate(side, row, point);
    return {};
  }
  const Patch &patch = *tiling.patch;
  locate(side, patch.gap ? row : row - patch.lead, point);
  patch.centre(point);
  if (!patch.gap)
    return Predicate::inRange(row, patch.zeroRow);
  point[patch.slides.front().pixel] += -patch.lead;
  return {};
}

Predicate Tile::locateK(const Index &step, const Index &position,
                        LoopPoint &point) const {
  const Axis &axis = tiling.axisK;
  if (!innerSteps)
    return axis.locate(step * tiling.tileK + position, extents, point);
  Index outer = step / innerSteps;
  for (auto [loop, stride, reciprocal] :
       llvm::zip(axis.loops, outerStrides, outerReciprocals)) {
    Index value = stride.isConstant() ? outer / stride
                                      : outer * reciprocal / kReciprocalScale;
    point[loop] = minOf(value, extents[loop] - 1);
    outer = maxOf(outer - value * stride, 0);
  }
  unsigned inner = axis.loops.back();
  point[inner] = step % innerSteps * tiling.tileK + position;
  return Predicate::inRange(point[inner], extents[inner]);
}
