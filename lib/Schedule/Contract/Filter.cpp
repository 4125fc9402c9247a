// Finds a filter with its summed loops apart, and builds the kernel op that
// joins them.

#include "Filter.h"
#include "dnn/Dialect/Kernel/IR/KernelOps.h"

using namespace dnn;
using namespace dnn::contract;
using kernel::ViewAttr;

/// Whether `loop` slides a window along a free loop of `image`.
static bool isTap(const Contraction &c, const Operand &image, unsigned loop) {
  return llvm::any_of(image.view.getMap().getResults(), [&](AffineExpr e) {
    return e.isFunctionOfDim(loop) &&
           llvm::any_of(image.loops, [&](unsigned pixel) {
             return e.isFunctionOfDim(pixel) &&
                    c.extents[pixel] >= c.extents[loop];
           });
  });
}

std::optional<Side> FilterCopy::findFilter(const Contraction &c,
                                           bool forChannels) {
  // The copy is dense in its loops, and must stay within a buffer descriptor.
  constexpr double kMostBytes = 1 << 30;
  const Loops &summed = c.ordersK.front();
  for (Side side : kSides) {
    const Operand &filter = c.operands[side];
    int64_t taps = INT64_MAX, channels = 0;
    for (unsigned loop : summed)
      if (int64_t stride = c.strideOf(filter.view, loop);
          isTap(c, c.operands[1 - side], loop))
        taps = std::min(taps, stride);
      else
        channels = std::max(channels, stride);
    bool apart = llvm::any_of(filter.loops, [&](unsigned loop) {
      int64_t stride = c.strideOf(filter.view, loop);
      return taps < stride && stride < channels;
    });
    // A patch takes a vector of channels for each tap, and so does an image
    // with its channels last.
    apart |= forChannels && side != c.lhsSide() && taps < channels &&
             (!c.slides.empty() || c.hasChannelsLast());
    double bytes = double(c.volume(c.batchLoops)) * c.volume(filter.loops) *
                   c.volume(summed) * bytesOf(filter.type);
    if (apart && bytes < kMostBytes && !c.splitLoop && filter.view.isStatic() &&
        !filter.hasPrologue && filter.view.getEdges().empty() &&
        (c.sizeOf(c.batchLoops) * c.sizeOf(filter.loops) * c.sizeOf(summed))
            .isStatic())
      return side;
  }
  return std::nullopt;
}

static bool isTrim(const Contraction &c, AffineExpr coordinate) {
  return llvm::any_of(
      c.trims, [&](const Trim &trim) { return trim.coordinate == coordinate; });
}

int FilterCopy::lastOrder(const Contraction &c) {
  if (!findFilter(c))
    return 0;
  // Stride phases pick their taps from all, so those are no vector.
  return c.trims.empty() && findFilter(c, /*forChannels=*/false) ? TapsLast
                                                                 : ChannelsLast;
}

FilterCopy::FilterCopy(const Contraction &c, Order order) : c(c) {
  const Operand &filter = c.operands[*findFilter(c)];
  copy.operand = filter.number;
  MLIRContext *context = c.op.getContext();
  ArrayRef<AffineExpr> old = filter.view.getMap().getResults();

  // The copy has an axis for each loop, so masks and divisions are settled in
  // it. Only the coordinates that shorten a phase's sum stay as they are.
  SmallVector<AffineExpr> coordinates, read(old.size()),
      renumbered(c.extents.size(), getAffineConstantExpr(0, context));
  SmallVector<int64_t> sizes;
  auto addAxis = [&](AffineExpr coordinate, int64_t size) {
    coordinates.push_back(coordinate);
    sizes.push_back(size);
    return getAffineDimExpr(sizes.size() - 1, context);
  };
  auto addLoops = [&](ArrayRef<unsigned> loops) {
    for (unsigned loop : loops)
      if (llvm::any_of(old, [&](AffineExpr e) {
            return e.isFunctionOfDim(loop) && !isTrim(c, e);
          }))
        renumbered[loop] =
            addAxis(getAffineDimExpr(loop, context), c.extents[loop]);
  };
  addLoops(c.batchLoops);
  addLoops(filter.loops);
  size_t firstSummed = sizes.size();
  for (auto [i, coordinate] : llvm::enumerate(old))
    if (isTrim(c, coordinate))
      read[i] = addAxis(coordinate, filter.view.getSizes()[i].constant());
  Loops summed = c.ordersK.front();
  llvm::stable_sort(summed, [&](unsigned a, unsigned b) {
    return c.strideOf(filter.view, a) > c.strideOf(filter.view, b);
  });
  if (order == ChannelsLast)
    std::rotate(summed.begin(), summed.begin() + 1, summed.end());
  addLoops(summed);
  for (auto [coordinate, result] : llvm::zip(old, read))
    if (!result)
      result = coordinate.replaceDims(renumbered);

  SmallVector<int64_t> strides(sizes.size());
  int64_t stride = 1;
  for (size_t i = sizes.size(); i-- > 0;) {
    strides[i] = stride;
    stride *= sizes[i];
    if (i == firstSummed)
      stride = llvm::alignTo(stride, 16 / bytesOf(filter.type));
  }
  copy.view =
      ViewAttr::get(AffineMap::get(c.extents.size(), 0, coordinates, context),
                    toSizes(sizes), toSizes(strides));
  copy.source =
      filter.view.withMap(AffineMap::get(sizes.size(), 0, read, context));
}

Contraction FilterCopy::contraction() const { return withCopies(c, copy); }

double FilterCopy::estimateTime() const {
  return copy.estimateTime(c, 3.0 * copy.view.getSpan().constant());
}

void FilterCopy::apply() const { copy.apply(c.op, "_reorder"); }
