// A kernel.contract seen as a matrix product, before any config is chosen.

#ifndef DNN_SCHEDULE_CONTRACT_CONTRACTION_H
#define DNN_SCHEDULE_CONTRACT_CONTRACTION_H

#include "dnn/Analysis/Access.h"
#include "dnn/Analysis/ElementTypes.h"
#include "dnn/Dialect/Kernel/IR/KernelOps.h"
#include "dnn/Target/Target.h"

namespace dnn::contract {

using kernel::LoopRole;
using Loops = SmallVector<unsigned>;

/// The two operands. Columns are whichever side the output is contiguous along,
/// so they may be the op's `m` loops.
enum Side : int { M, N };
inline constexpr Side kSides[] = {M, N};

struct Operand {
  /// Its place among the op's operands.
  unsigned number;
  Value buffer;
  kernel::ViewAttr view;
  Type type;
  /// What the MMA instruction takes: `type`, or a wider one.
  Type stagedType;
  /// Its free loops, outermost first.
  Loops loops;
  kernel::ViewAttr typicalView;
  /// Whether its elements pass through the op's prologue.
  bool hasPrologue = false;
};

/// A coordinate `base(batch loops) + operand * loop`, which bounds a summed
/// loop.
struct Trim {
  AffineExpr coordinate;
  int64_t size, factor;
  /// None if the coordinate only decides whether there is any work.
  std::optional<unsigned> loop;
};

/// A coordinate `pixel + dilation * tap + first` of the image: an axis of
/// stride 1.
struct Slide {
  unsigned pixel, tap;
  int64_t dilation, first;
  /// How many more pixels the image has than the output.
  int64_t surplus;
};

/// Takes the smallest subnormal f16 to the smallest normal one.
inline constexpr double kSubnormalScale = 1024;

struct Contraction {
  static llvm::Expected<Contraction> analyze(kernel::ContractOp op,
                                             const Target &target) {
    return analyze(op, target, {op.getView(0), op.getView(1)});
  }
  /// As if the operands had these views.
  static llvm::Expected<Contraction>
  analyze(kernel::ContractOp op, const Target &target,
          std::array<kernel::ViewAttr, 2> views);

  /// The distance, in elements, between a loop's first two points, at the
  /// largest sizes.
  int64_t strideOf(kernel::ViewAttr view, unsigned loop) const;
  /// The points of `loops`; and their typical number, for heuristics.
  Size sizeOf(ArrayRef<unsigned> loops) const;
  int64_t volume(ArrayRef<unsigned> loops) const;
  /// The lengths after which the last of `loops` repeat, as a filter's taps do:
  /// up to `longest`, and for a power of two up to `longestPower`.
  SmallVector<int> periodsOf(ArrayRef<unsigned> loops, int longest,
                             int longestPower = 0) const;
  /// The side of lhs, which has a convolution's pixels.
  Side lhsSide() const { return operands[M].number == 0 ? M : N; }
  /// Whether lhs is contiguous along a summed loop that moves no pixel.
  bool hasChannelsLast() const;
  /// Whether the slides are a weight gradient's: their pixels are summed, and
  /// their taps are columns.
  bool sumsSlides() const {
    return !slides.empty() &&
           llvm::is_contained(ordersK.front(), slides.front().pixel);
  }
  int stagedBytes() const { return bytesOf(operands[M].stagedType); }
  /// What an element takes in LDS, with all its pieces.
  int sharedBytes() const { return stagedBytes() * pieces; }
  bool usesWarpgroups() const { return mma.kind == MmaKind::WGMMA; }
  /// The multiple that a tile's K must be.
  int granuleK() const { return std::max(mma.k, 16 / stagedBytes()); }

  mutable kernel::ContractOp op;
  Target target;
  /// The loops' extents, and what is known of them here.
  ArrayRef<Size> sizes, facts;
  /// The typical extents. They may decide speed, but never what is right.
  SmallVector<int64_t> extents;
  Operand operands[2];
  Loops batchLoops;
  /// Orders for the summed loops: as memory has them, then with the longest
  /// innermost if that differs.
  SmallVector<Loops, 2> ordersK;
  std::optional<unsigned> splitLoop;
  SmallVector<Trim> trims;
  /// The image's, innermost first.
  SmallVector<Slide, 3> slides;

  /// The first output's view.
  kernel::ViewAttr outputView;
  Type accumulator;
  MmaInstruction mma;
  /// How many values of the staged type an element becomes, and how many
  /// products of those stand for one; see Bf16x3.h.
  int pieces = 1, products = 1;
  /// Whether f16 operands are multiplied by kSubnormalScale on their way to
  /// LDS, for a matrix unit that takes subnormals as zero.
  bool scalesSubnormals = false;
  std::optional<std::string> fallback;
  /// What strideOf() has found: sorting loops asks again and again.
  mutable DenseMap<std::pair<Attribute, unsigned>, int64_t> knownStrides{};
};

} // namespace dnn::contract

#endif // DNN_SCHEDULE_CONTRACT_CONTRACTION_H
