// Finds the images whose channels lie apart, and lays out their copies.

#include "Transposition.h"

using namespace dnn;
using namespace dnn::contract;
using kernel::ViewAttr;

/// With fewer, a pixel is hardly a vector.
constexpr int64_t kFewestChannels = 16;

/// The loop that alone moves a coordinate, if it skips pixels and moves no
/// other coordinate.
static std::optional<unsigned> findStridedLoop(const Contraction &c,
                                               ViewAttr view, size_t axis) {
  IndexContext context;
  SmallVector<Index> point = anyPoint(c.sizes, context);
  Index value = evaluate(view.getMap().getResult(axis), point);
  for (unsigned loop = 0; loop < point.size() && value.terms().size() == 1;
       ++loop)
    if (auto [atom, factor] = value.terms().front();
        factor > 1 && Index(*atom) == point[loop] &&
        view.countCoordinatesOf(loop) == 1)
      return loop;
  return std::nullopt;
}

/// An image's coordinates are its number, perhaps the group, the channel, and
/// the pixel's.
static std::optional<OperandCopy> planCopy(const Contraction &c,
                                           const Operand &image) {
  ViewAttr view = image.view;
  ArrayRef<AffineExpr> old = view.getMap().getResults();
  auto isLoop = [&](size_t axis, bool batch) {
    auto loop = dyn_cast<AffineDimExpr>(old[axis]);
    return loop &&
           (c.op.getRoles()[loop.getPosition()] == LoopRole::Batch) == batch;
  };
  if (old.size() < 3 || !isLoop(0, /*batch=*/false) || image.hasPrologue ||
      !view.getEdges().empty() || !view.getSymbols().empty())
    return std::nullopt;
  size_t channel = 1 + isLoop(1, /*batch=*/true);
  const Size &channels = view.getSizes()[channel];
  if (!isLoop(channel, /*batch=*/false) || !channels.isStatic() ||
      channels.constant() < kFewestChannels || view.getStrides()[channel] == 1)
    return std::nullopt;

  // The copy leaves out the pixels that a strided 1x1 filter skips.
  MLIRContext *context = view.getContext();
  SmallVector<AffineExpr> coordinates(old), read;
  Sizes sizes(view.getSizes()), strides(old.size());
  for (size_t axis = 0; axis < old.size(); ++axis) {
    read.push_back(getAffineDimExpr(axis, context));
    if (view.getStrides()[axis] == 0 && sizes[axis] != 1)
      return std::nullopt;
    if (std::optional<unsigned> loop = findStridedLoop(c, view, axis)) {
      SmallVector<AffineExpr> loops(c.sizes.size(),
                                    getAffineConstantExpr(0, context));
      loops[*loop] = read.back();
      read.back() = old[axis].replaceDims(loops);
      coordinates[axis] = getAffineDimExpr(*loop, context);
      sizes[axis] = c.sizes[*loop];
    }
  }

  strides[channel] = 1;
  Size stride = alignTo(channels, 16 / bytesOf(image.type));
  auto place = [&](size_t axis) {
    strides[axis] = stride;
    stride *= sizes[axis];
  };
  if (channel > 1)
    place(1);
  for (size_t axis = old.size(); --axis > channel;)
    place(axis);
  place(0);
  return OperandCopy{
      image.number,
      ViewAttr::get(AffineMap::get(c.sizes.size(), 0, coordinates, context),
                    sizes, strides),
      view.withMap(AffineMap::get(old.size(), 0, read, context))};
}

Transposition::Transposition(const Contraction &c) : c(c) {
  auto numberOf = [&](Side side) {
    return c.operands[side].view.getMap().getResults().take_front();
  };
  // Both operands of a weight gradient are images.
  for (Side side : kSides)
    if (numberOf(side) == numberOf(c.lhsSide()) && !c.splitLoop)
      if (std::optional<OperandCopy> copy = planCopy(c, c.operands[side]))
        copies.push_back(*copy);
}

Contraction Transposition::contraction() const { return withCopies(c, copies); }

double Transposition::estimateTime() const {
  double time = 0;
  for (const OperandCopy &copy : copies) {
    double written = copy.view.getSpan().typical();
    // Of the pixels that are skipped, those in a row that is read come along.
    double read = std::min<double>(
        spannedElements(copy.source.getSizes(), copy.source.getStrides())
            .typical(),
        2.5 * written);
    time += copy.estimateTime(c, (read + written) / 0.8);
  }
  return time;
}

void Transposition::apply() const {
  for (const OperandCopy &copy : copies)
    copy.apply(c.op, copy.operand ? "_transpose_rhs" : "_transpose");
}
