// Finds the axes along which taps only move the image, and sizes their halo.

#include "dnn/Schedule/Contract/Tiling.h"
#include "dnn/Support/Error.h"

#include <numeric>

using namespace dnn;
using namespace dnn::contract;

static std::optional<Slide> findSlide(const Contraction &c,
                                      kernel::ViewAttr view, unsigned pixel,
                                      ArrayRef<unsigned> taps) {
  ArrayRef<AffineExpr> coordinates = view.getMap().getResults();
  if (view.countCoordinatesOf(pixel) != 1 || !view.getSymbols().empty())
    return std::nullopt;
  size_t axis =
      llvm::find_if(coordinates,
                    [&](AffineExpr e) { return e.isFunctionOfDim(pixel); }) -
      coordinates.begin();
  Size surplus = view.getSizes()[axis] - c.sizes[pixel];
  if ((c.usesWarpgroups() ? !surplus.isStatic() : surplus != 0) ||
      view.getEdge(axis) != kernel::Edge::Mask)
    return std::nullopt;
  IndexContext context;
  SmallVector<Index> point = anyPoint(c.sizes, context);
  Index added = evaluate(coordinates[axis], point) - point[pixel];
  if (added.terms().size() != 1)
    return std::nullopt;
  auto [atom, dilation] = added.terms().front();
  for (unsigned tap : taps)
    if (point[tap] == Index(*atom) && c.sizes[tap].isStatic() &&
        view.countCoordinatesOf(tap) == 1 &&
        llvm::none_of(c.trims, [&](const Trim &t) { return t.loop == tap; }))
      return Slide{pixel, tap, dilation, added.constant(), surplus.constant()};
  return std::nullopt;
}

SmallVector<Slide, 3> contract::findSlides(const Contraction &c) {
  const Operand &image = c.operands[c.lhsSide()];
  SmallVector<Slide, 3> slides;
  if (c.mma.kind == MmaKind::Lanewise)
    return slides;
  // A gap holds the padding of one axis.
  for (unsigned pixel : llvm::reverse(
           ArrayRef(image.loops)
               .take_back(c.usesWarpgroups() ? 1 : image.loops.size())))
    if (std::optional<Slide> slide =
            findSlide(c, image.view, pixel, c.ordersK.front());
        slide && slides.size() + 1 < c.ordersK.front().size())
      slides.push_back(*slide);

  // A weight gradient's lines in LDS must be channels, which TMA copies.
  const Operand &x = c.operands[N];
  if (slides.empty() && c.usesWarpgroups() && c.pieces == 1 &&
      bytesOf(x.type) == 2 && x.loops.size() > 1 &&
      !c.ordersK.front().empty() && c.strideOf(x.view, x.loops.back()) == 1)
    if (std::optional<Slide> slide = findSlide(
            c, x.view, c.ordersK.front().back(), ArrayRef(x.loops).drop_back());
        slide && slide->dilation > 0)
      slides.push_back(*slide);
  return slides;
}

llvm::Expected<Patch> Patch::create(const Contraction &c,
                                    const ContractConfig &f,
                                    const Axis &pixels) {
  constexpr int64_t kMostTaps = 16, kFarthest = 1024;
  Patch patch{c.sumsSlides() ? N : c.lhsSide(), c.sumsSlides(),
              ArrayRef(c.slides).take_front(f.patch)};
  IndexContext context;
  SmallVector<Index> extents = context.sizes(c.sizes);
  if (patch.isSummed && (f.k_order || f.pad_n_loops))
    return makeError("a weight gradient's patch needs k_order=0, and no pad_n");
  SmallVector<int64_t> moves = {0};
  for (const Slide &slide : patch.slides) {
    // What lies within one step of the pixel's loop.
    Axis inner = pixels;
    inner.loops.erase(inner.loops.begin(),
                      llvm::find(inner.loops, slide.pixel) + 1);
    if (size_t(inner.paddedLoops) > inner.loops.size())
      inner = {inner.loops};
    Index pitch = inner.size(extents);
    int64_t length = patch.lengths.emplace_back(c.extents[slide.tap]);
    int64_t reach = std::abs(slide.first) + std::abs(slide.dilation) * length;
    if (!pitch.isConstant() || pitch.constant() > kFarthest / reach ||
        int64_t(moves.size()) * length > kMostTaps)
      return makeError("patch={0} needs at most {1} taps, which reach a fixed "
                       "number of pixels, at most {2}",
                       f.patch, kMostTaps, kFarthest);
    SmallVector<int64_t> within = std::exchange(moves, {});
    for (int64_t tap = 0; tap < length; ++tap)
      for (int64_t move : within)
        moves.push_back(move + (tap * slide.dilation + slide.first) *
                                   pitch.constant());
  }

  // Where pixels are contiguous, the halo is whole vectors.
  const Operand &image = c.operands[patch.side];
  int unit = c.strideOf(image.view, pixels.loops.back()) == 1
                 ? 16 / bytesOf(image.type)
                 : 1;
  if (c.usesWarpgroups())
    unit = std::gcd(unit, c.sizes[pixels.loops.back()].content());
  auto [least, most] = std::ranges::minmax(moves);
  patch.lead = llvm::alignTo(std::max<int64_t>(-least, 0), unit);
  for (int64_t move : moves)
    patch.starts.push_back(patch.lead + move);
  int tile = patch.isSummed ? f.tile_k : patch.side == M ? f.tile_m : f.tile_n;
  if (c.usesWarpgroups()) {
    if (pixels.paddedLoops)
      return makeError("on {0}, the pixels of a patch cannot be padded",
                       c.target.name);
    // The padding before a row also serves as that after the previous one.
    int64_t needed = std::min(patch.slides.front().surplus, most);
    patch.gap =
        llvm::alignTo(std::max<int64_t>({patch.lead + needed, most, 1}), unit);
    int sharers = patch.side == M ? f.cluster_n : f.cluster_m;
    patch.rows = llvm::alignTo(tile + patch.lead + std::max<int64_t>(most, 0),
                               8 * sharers);
    return patch;
  }
  patch.zeroRow =
      llvm::alignTo(patch.lead + tile + std::max<int64_t>(most, 0), unit);
  // Direct loads fill LDS in rounds of the whole workgroup.
  int round = f.waves_m * f.waves_n * c.target.waveSize * 16;
  int granule = f.direct ? round / std::gcd(round, f.tile_k * c.stagedBytes())
                         : std::max(unit, kZeroRows);
  patch.rows = llvm::alignTo(patch.zeroRow + kZeroRows, granule);
  return patch;
}

bool Patch::hasTap(unsigned loop) const {
  return llvm::any_of(slides, [&](const Slide &s) { return s.tap == loop; });
}

void Patch::locateTap(const Index &tap, LoopPoint &point) const {
  Index rest = tap;
  for (auto [slide, length] : llvm::zip(slides, lengths)) {
    point[slide.tap] = rest % length;
    rest = rest / length;
  }
}

void Patch::centre(LoopPoint &point) const {
  for (const Slide &slide : slides) {
    point[slide.tap] = 0;
    point[slide.pixel] += -slide.first;
  }
}

Predicate Patch::meetsImage(const LoopPoint &point,
                            ArrayRef<Index> extents) const {
  Predicate meets;
  for (const Slide &slide : slides)
    if (Index move = point[slide.tap] * slide.dilation + slide.first; move != 0)
      meets &=
          Predicate::inRange(point[slide.pixel] + move, extents[slide.pixel]);
  return meets;
}
