// Fits a view to a tiled or an im2col tensor map.

#include "dnn/Schedule/Contract/TensorMap.h"

using namespace dnn;
using namespace dnn::contract;
using MapDimension = TensorMap::Dimension;

namespace {

class Fitter {
public:
  Fitter(const Contraction &c, kernel::ViewAttr view, int elementBytes)
      : c(c), elementBytes(elementBytes), context(c.facts),
        point(anyPoint(c.sizes, context)) {
    map.offset = view.getOffset();
    for (auto [expression, size, stride] : llvm::zip(
             view.getMap().getResults(), view.getSizes(), view.getStrides())) {
      Index value = evaluate(expression, point);
      if (value.isConstant() && isWithin(value, size))
        map.offset += value.constant() * stride;
      else
        dims.push_back({expression, size,
                        size != 1 ? stride : alignTo(view.getSpan(), 16)});
    }
  }

  std::optional<TensorMap> fit(const BoxAxis &inner, const BoxAxis &lines,
                               bool im2col) {
    std::optional<MapDimension> first = takeAlong(inner);
    if (!first || first->stride != 1)
      return std::nullopt;
    map.dimensions.push_back(*first);
    map.im2col = im2col;
    map.lineCount = lines.length;
    map.swizzleBytes = inner.length * elementBytes;
    if (!(im2col ? fitIm2col(inner, lines) : fitTiled(lines)))
      return std::nullopt;

    // Boxes start on 16-byte boundaries, and so do all other dimensions.
    int vector = 16 / elementBytes;
    LoopPoint start = point;
    for (unsigned loop : runLoops)
      start[loop] = 0;
    if (map.dimensions.size() > 5 || !map.offset.isMultipleOf(vector) ||
        lines.length > (im2col ? 1024 : 256) ||
        !valueOf(map.dimensions.front(), start).isMultipleOf(vector))
      return std::nullopt;
    for (auto [i, d] : llvm::enumerate(map.dimensions))
      if (d.size.range(c.facts).max > (1 << 30) ||
          (i &&
           (d.stride.min() < 1 || !d.stride.isMultipleOf(vector) ||
            d.stride.range(c.facts).max >= (int64_t(1) << 40) / elementBytes)))
        return std::nullopt;
    return map;
  }

private:
  Index valueOf(const MapDimension &d, ArrayRef<Index> at) {
    return evaluate(d.coordinate, at, context.sizes(map.symbols));
  }
  bool isWithin(const Index &value, const Size &size) {
    return Predicate::inRange(value, context.size(size)).isAlways();
  }
  AffineExpr symbolFor(const Size &size) {
    return kernel::getSymbolFor(size, map.symbols, c.op.getContext());
  }

  /// The only dimension that a loop moves.
  MapDimension *soleUser(unsigned loop) {
    MapDimension *user = nullptr;
    for (MapDimension &d : dims)
      if (d.coordinate.isFunctionOfDim(loop)) {
        if (user)
          return nullptr;
        user = &d;
      }
    return user;
  }

  /// How far a dimension moves with a loop; 0 if that varies.
  int64_t factorOf(const MapDimension &d, unsigned loop) {
    Index value = valueOf(d, point);
    for (auto [atom, factor] : value.terms())
      if (Index(*atom) == point[loop] &&
          !(value - point[loop] * factor).uses(point[loop]))
        return factor;
    return 0;
  }

  /// Whether the dimension is just that loop, so that their bounds agree.
  bool isPlain(const MapDimension &d, unsigned loop) {
    return valueOf(d, point) == point[loop] && d.size == c.sizes[loop];
  }

  /// Removes the dimension along which a box's axis runs. It may be made of
  /// several of the axis's last loops, where they are contiguous.
  std::optional<MapDimension> takeAlong(const BoxAxis &box) {
    const Axis &axis = box.axis;
    MapDimension *user =
        axis.loops.empty() ? nullptr : soleUser(axis.loops.back());
    if (!user || factorOf(*user, axis.loops.back()) != 1)
      return std::nullopt;
    MapDimension run = *user;
    bool plain = isPlain(run, axis.loops.back());
    dims.erase(user);

    size_t taken = 1, most = axis.gap           ? 1
                             : axis.paddedLoops ? axis.paddedLoops
                                                : axis.loops.size();
    for (; plain && taken < most; ++taken) {
      unsigned loop = axis.loops[axis.loops.size() - 1 - taken];
      user = soleUser(loop);
      if (!user || !isPlain(*user, loop) ||
          user->stride != run.stride * run.size)
        break;
      run.coordinate = user->coordinate * symbolFor(run.size) + run.coordinate;
      run.size *= user->size;
      dims.erase(user);
    }
    ArrayRef<unsigned> merged = ArrayRef(axis.loops).take_back(taken);
    if (map.dimensions.empty())
      runLoops.assign(merged);

    Size length = c.sizeOf(merged);
    bool whole = taken == axis.loops.size();
    Size padded = int(taken) == axis.paddedLoops ? alignTo(length, axis.padding)
                                                 : length + axis.gap;
    if (!whole && !padded.isMultipleOf(box.length))
      return std::nullopt;
    if (box.strict) {
      if (!plain && (padded != length || (whole && box.overruns)))
        return std::nullopt;
      if (int(taken) < axis.paddedLoops)
        return std::nullopt;
      user = soleUser(axis.loops.front());
      if (!whole && box.overruns &&
          !(user && isPlain(*user, axis.loops.front())))
        return std::nullopt;
    }
    run.box = box.length;
    return run;
  }

  bool fitTiled(const BoxAxis &lines) {
    std::optional<MapDimension> second = takeAlong(lines);
    if (!second)
      return false;
    dims.push_back(*second);
    llvm::stable_sort(dims, [](const MapDimension &a, const MapDimension &b) {
      return a.stride.max() < b.stride.max();
    });
    llvm::append_range(map.dimensions, dims);
    return true;
  }

  /// The lines walk the output pixels of a window: every loop moves a dimension
  /// of its own, and the outermost is the image.
  bool fitIm2col(const BoxAxis &inner, const BoxAxis &lines) {
    if (lines.axis.paddedLoops || lines.axis.loops.empty())
      return false;
    for (unsigned loop : llvm::reverse(lines.axis.loops)) {
      MapDimension *user = soleUser(loop);
      if (!user)
        return false;
      user->loop = loop;
      user->step = factorOf(*user, loop);
      Index rest = valueOf(*user, point) - point[loop] * user->step;
      user->lower = rest.min();
      user->highest = rest.max();
      Size count = c.sizes[loop];
      if (lines.lead && loop == lines.axis.loops.back()) {
        user->lower = user->highest = -*lines.lead;
        count += lines.axis.gap;
      }
      user->upper = user->lower + (count - 1) * user->step - (user->size - 1);
      if (user->step < 1 || user->step > 8 ||
          llvm::any_of(lines.axis.loops,
                       [&](unsigned other) { return rest.uses(point[other]); }))
        return false;
      map.dimensions.push_back(*user);
      dims.erase(user);
    }
    MapDimension last = map.dimensions.back();
    if (!isPlain(last, *last.loop) ||
        (lines.lead && lines.axis.loops.size() == 1)) {
      // One image: the count of whole images passed stands in for its number.
      map.dimensions.push_back(
          {getAffineDimExpr(*last.loop, last.coordinate.getContext())
               .floorDiv(symbolFor(c.sizes[*last.loop])),
           1, last.stride * last.size});
    }

    // Groups lie side by side within the channels, if no box spills into the
    // next.
    MapDimension &channels = map.dimensions.front();
    if (dims.size() == 1 && dims.front().stride == channels.size &&
        isWithin(valueOf(channels, point), channels.size) &&
        (!inner.strict ||
         (channels.size.isMultipleOf(inner.length) && !inner.overruns))) {
      channels.coordinate = dims.front().coordinate * symbolFor(channels.size) +
                            channels.coordinate;
      channels.size *= dims.front().size;
      dims.clear();
    }

    int spatial = map.dimensions.size() - 2;
    if (!dims.empty() || spatial < 1 || spatial > 3)
      return false;
    int64_t range = 1 << (16 / spatial);
    for (int i = 1; i <= spatial + 1; ++i) {
      const MapDimension &d = map.dimensions[i],
                         &previous = map.dimensions[i - 1];
      if (!isAtMost(previous.stride * previous.size, d.stride) ||
          d.highest - d.lower >= range ||
          std::min(d.lower, d.upper.min()) < -range / 2 ||
          std::max(d.lower, d.upper.max()) >= range / 2)
        return false;
    }
    return true;
  }

  const Contraction &c;
  int elementBytes;
  IndexContext context;
  LoopPoint point;
  SmallVector<MapDimension> dims;
  /// The loops within the contiguous dimension.
  Loops runLoops;
  TensorMap map;
};

} // namespace

std::optional<TensorMap>
TensorMap::find(const Contraction &c, kernel::ViewAttr view, int elementBytes,
                const BoxAxis &inner, const BoxAxis &lines, bool allowIm2col) {
  if (!lines.lead)
    if (auto tiled = Fitter(c, view, elementBytes).fit(inner, lines, false);
        tiled || !allowIm2col)
      return tiled;
  return Fitter(c, view, elementBytes).fit(inner, lines, true);
}

TensorMap::Position TensorMap::locate(const LoopPoint &point,
                                      IndexContext &context) const {
  Position position;
  bool oneImage = im2col && !dimensions.back().loop;
  for (auto [i, d] : llvm::enumerate(dimensions)) {
    Index coordinate = evaluate(d.coordinate, point, context.sizes(symbols));
    if (im2col && i && i + 1 < dimensions.size()) {
      Index walked = point[*d.loop] * d.step + d.lower;
      // Only a box beyond the matrix can exceed these; it must still be legal.
      position.windowOffsets.push_back(
          minOf(maxOf(coordinate - walked, 0), d.highest - d.lower));
      coordinate =
          oneImage ? minOf(walked, context.size(d.size - 1 + d.upper)) : walked;
    }
    position.coordinates.push_back(coordinate);
  }
  return position;
}
