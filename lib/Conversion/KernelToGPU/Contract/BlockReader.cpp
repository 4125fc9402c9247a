// Lists a block's elements, for each shift that a tap can give them.

#include "BlockReader.h"

using namespace dnn;
using namespace dnn::contract;

using kernel::ViewAttr;

namespace {

/// A view's contiguous coordinate, as a pixel plus what taps and phases add.
struct Shift {
  size_t coordinate;
  AffineExpr pixel, added;
  int64_t least = INT64_MAX, most = INT64_MIN;
};

} // namespace

/// Bounds what `loops` add, leaving out the taps that a phase does not have.
static void findRange(const Contraction &c, const Loops &loops, Shift &shift) {
  auto extents = llvm::map_to_vector(
      loops, [&](unsigned loop) { return c.extents[loop]; });
  Point point(c.extents.size());
  for (int64_t number = 0; number < c.volume(loops); ++number) {
    for (auto [loop, value] : llvm::zip(loops, delinearize(number, extents)))
      point[loop] = value;
    if (llvm::any_of(c.trims, [&](const Trim &trim) {
          return llvm::all_of(llvm::seq<unsigned>(point.size()),
                              [&](unsigned loop) {
                                return !trim.coordinate.isFunctionOfDim(loop) ||
                                       llvm::is_contained(loops, loop);
                              }) &&
                 evaluate(trim.coordinate, point).constant() >= trim.size;
        }))
      continue;
    int64_t value = evaluate(shift.added, point).constant();
    shift.least = std::min(shift.least, value);
    shift.most = std::max(shift.most, value);
  }
}

static std::optional<Shift>
findShift(const Tiling &tiling, const Factor &factor, const FetchBlock &block) {
  constexpr int64_t kMostShifts = 3, kMostTaps = 16;
  const Contraction &c = *tiling.contraction;
  const Axis &summed = tiling.depthAxis;
  const int64_t *contiguous = llvm::find(factor.view.getStrides(), 1);
  if (block.rows == 1 || factor.loops.empty() || summed.loops.empty() ||
      contiguous == factor.view.getStrides().end())
    return std::nullopt;
  Shift shift{size_t(contiguous - factor.view.getStrides().begin())};
  AffineExpr whole = factor.view.getMap().getResult(shift.coordinate);
  shift.pixel = getAffineDimExpr(factor.loops.back(), whole.getContext());
  shift.added =
      whole.replace(shift.pixel, getAffineConstantExpr(0, whole.getContext()));

  // The whole block must belong to one tap.
  unsigned channels = summed.loops.back();
  if (whole.isFunctionOfDim(channels) || c.extents[channels] % block.depth ||
      (summed.paddedLoops && summed.padding % block.depth))
    return std::nullopt;
  IndexContext context;
  Point point;
  Loops loops;
  for (auto [loop, extent] : llvm::enumerate(c.extents)) {
    point.push_back(context.variable(0, extent - 1));
    if (extent > 1 && shift.added.isFunctionOfDim(loop))
      loops.push_back(loop);
  }
  if (evaluate(whole, point) !=
          evaluate(shift.pixel, point) + evaluate(shift.added, point) ||
      llvm::any_of(
          factor.loops,
          [&](unsigned loop) { return llvm::is_contained(loops, loop); }) ||
      c.volume(loops) > kMostTaps)
    return std::nullopt;
  findRange(c, loops, shift);
  if (shift.most <= shift.least || shift.most - shift.least >= kMostShifts)
    return std::nullopt;
  return shift;
}

/// Rows beyond the matrix are only kept within the buffer: nothing that they
/// yield is ever stored.
static void addAccesses(const Tile &tile, Side side, ViewAttr view,
                        const FetchBlock &block, const Index &row,
                        const Index &step, const Index &depth,
                        const Predicate &wanted,
                        SmallVectorImpl<Access> &accesses) {
  SmallVector<Point, 0> rows(block.rows, tile.base);
  for (auto [i, point] : llvm::enumerate(rows))
    tile.locate(side, row + i, point);

  size_t first = accesses.size();
  accesses.resize(first + block.rows * block.depth);
  Point summed = tile.base;
  for (int k = 0; k < block.depth; ++k) {
    Predicate valid = wanted & tile.locateDepth(step, depth + k, summed);
    for (auto [i, point] : llvm::enumerate(rows)) {
      for (unsigned loop : tile.tiling.depthAxis.loops)
        point[loop] = summed[loop];
      Access &element =
          accesses[first + (block.depthMajor ? i * block.depth + k
                                             : k * block.rows + i)];
      element = tile.accessAt(view, point);
      element.valid &= valid;
    }
  }
}

BlockReader::BlockReader(const Tile &tile, Side side, const FetchBlock &block,
                         const Index &row, const Index &step,
                         const Index &depth, const Predicate &wanted) {
  const Factor &factor = tile.tiling.contraction->factors[side];
  ViewAttr view = factor.view;
  std::optional<Shift> moving = findShift(tile.tiling, factor, block);
  if (moving) {
    Point point = tile.base;
    tile.locateDepth(step, depth, point);
    shift = evaluate(moving->added, point) - moving->least;
    shifts = moving->most - moving->least + 1;
  }
  for (int i = 0; i < shifts; ++i) {
    if (moving) {
      SmallVector<AffineExpr> coordinates(view.getMap().getResults());
      coordinates[moving->coordinate] = moving->pixel + (moving->least + i);
      view =
          ViewAttr::get(AffineMap::get(view.getMap().getNumDims(), 0,
                                       coordinates, view.getContext()),
                        view.getSizes(), view.getStrides(), view.getOffset());
    }
    addAccesses(tile, side, view, block, row, step, depth, wanted, accesses);
  }
  gather =
      Gather(accesses, 16 / bytesOf(factor.type), tile.limitOf(factor.view));
}

Value BlockReader::assemble(KernelBuilder &b, ValueRange loaded, Type element,
                            int first, int width) const {
  Value vector = gather.assemble(b, loaded, element, first, width);
  // Whole words are chosen, not each element.
  Type type = vector.getType();
  Type words = bytesOf(type) < 4
                   ? type
                   : vectorOf(b.ops.getI32Type(), bytesOf(type) / 4);
  for (int i = 1; i < shifts; ++i) {
    Value other = gather.assemble(b, loaded, element,
                                  first + i * accesses.size() / shifts, width);
    vector =
        b.bitcast(b.select(b.condition(Predicate::equal(shift, i)),
                           b.bitcast(other, words), b.bitcast(vector, words)),
                  type);
  }
  return vector;
}

void BlockReader::keepWhole(int width) {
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
