// Symbolic integers with known ranges, for a kernel's index arithmetic.

#ifndef DNN_ANALYSIS_INDEX_H
#define DNN_ANALYSIS_INDEX_H

#include "dnn/Support/Size.h"

#include <compare>
#include <cstdint>
#include <deque>
#include <map>
#include <tuple>

namespace mlir {
class AffineExpr;
} // namespace mlir

namespace dnn {

struct Atom;

/// A constant plus a sum of multiples of atoms: variables, and quotients or
/// remainders that would not simplify.
///
/// Ranges do the work. With `step` a loop counter and `lane` in [0, 8), take
/// k = 64 * step + 8 * lane as an index into taps of 128 channels:
///
///     k / 128 = step / 2                       the tap, the same in all lanes
///     k % 128 = 64 * (step % 2) + 8 * lane     the channel
///
/// An address built from these falls apart into a part fixed for each lane and
/// a part common to the wave, and a bounds check that the ranges decide
/// vanishes. So code generators state indices plainly, and get hoisted, scalar,
/// 32-bit arithmetic wherever the shapes allow. An Index emits nothing until
/// KernelBuilder asks for its value, so analyses use the same algebra.
///
/// What depends on an entry's dimensions alone is a Size, which the host
/// computes. A product with one is distributed, so a dynamic stride keeps the
/// parts of an address apart, and its constant factor shows their alignment.
class Index {
public:
  struct Term {
    const Atom *atom;
    int64_t factor;
  };

  Index(int64_t constant = 0) : offset(constant) {}
  explicit Index(const Atom &atom) : sum{{&atom, 1}} {}

  bool isConstant() const { return sum.empty(); }
  int64_t constant() const { return offset; }
  llvm::ArrayRef<Term> terms() const { return sum; }
  /// The least and the greatest value.
  Range range() const;
  int64_t min() const { return range().min; }
  int64_t max() const { return range().max; }
  /// Whether it is the same throughout a launch.
  bool isSize() const;
  /// The part that is.
  Size toSize() const;
  bool fitsI32() const { return min() >= INT32_MIN && max() <= INT32_MAX; }
  /// Whether all lanes of a wave have the same value.
  bool isUniform() const;
  /// The nesting level of the innermost variable.
  int depth() const;
  bool isMultipleOf(int64_t divisor) const;
  /// Whether `variable` occurs anywhere within.
  bool uses(const Index &variable) const;
  /// The terms whose atom passes `keep`, without the constant.
  Index filter(llvm::function_ref<bool(const Atom &)> keep) const;

  friend Index operator+(const Index &a, const Index &b);
  friend Index operator*(const Index &a, const Index &b);
  friend Index operator-(const Index &a, const Index &b) { return a + b * -1; }
  /// Division rounds down and the remainder is never negative. Divisors are
  /// positive.
  friend Index operator/(const Index &a, const Index &b);
  friend Index operator%(const Index &a, const Index &b);
  /// For operands that are never negative.
  friend Index operator^(const Index &a, const Index &b);
  Index &operator+=(const Index &other) { return *this = *this + other; }

  /// Structural order and equality, for maps; not a comparison of values.
  friend std::strong_ordering operator<=>(const Index &a, const Index &b);
  friend bool operator==(const Index &a, const Index &b) {
    return (a <=> b) == 0;
  }

private:
  void recombine();

  int64_t offset = 0;
  llvm::SmallVector<Term, 4> sum;
};

Index minOf(const Index &a, const Index &b);
Index maxOf(const Index &a, const Index &b);
inline Index ceilDiv(const Index &a, const Index &b) { return (a + b - 1) / b; }

/// Splits a row-major index. The first result is not wrapped, so it shows an
/// overrun.
llvm::SmallVector<Index> delinearize(Index index,
                                     llvm::ArrayRef<Index> extents);
llvm::SmallVector<Index> delinearize(Index index,
                                     llvm::ArrayRef<int64_t> extents);

Index evaluate(mlir::AffineExpr expression, llvm::ArrayRef<Index> dimensions,
               llvm::ArrayRef<Index> symbols = {});

class IndexContext;

struct Atom {
  enum Kind { Variable, Host, Div, Mod, Mul, Xor, Min, Max } kind;
  Index lhs, rhs;
  int64_t min, max;
  bool uniform;
  int depth;
  /// In order of creation, which makes emitted code reproducible.
  size_t id;
  IndexContext *context;
  /// The value of a Host atom. For another, a size that it stays below, or 0.
  Size size;
};

/// Owns the atoms of Indexes that are used together.
class IndexContext {
public:
  /// None of `facts` is negative; they must outlive the context.
  explicit IndexContext(llvm::ArrayRef<Size> facts = {}) : facts(facts) {}

  /// A value in [min, max]; a constant if there is only one. It also stays
  /// below `end`, if that is dynamic.
  Index variable(int64_t min, int64_t max, bool uniform = false, int depth = 0,
                 const Size &end = 0);
  /// A value in [0, extent).
  Index below(const Size &extent, bool uniform = false) {
    return variable(0, extent.range(facts).max - 1, uniform, 0, extent);
  }
  Index size(const Size &value);
  llvm::SmallVector<Index> sizes(llvm::ArrayRef<Size> values);
  /// The size as one atom, which is known to lie `within` a range.
  Index hostAtom(const Size &value, Range within = {-kUnbounded, kUnbounded});
  /// The one atom for an operation that did not simplify.
  Index atom(Atom::Kind kind, const Index &lhs, const Index &rhs, int64_t min,
             int64_t max);

  const llvm::ArrayRef<Size> facts;

  /// Results that took arithmetic on sizes, which is slow. The elements of a
  /// tile ask for the same ones again and again.
  template <typename Result>
  using Memo = std::map<std::pair<Index, Index>, Result>;
  Memo<Index> products;
  Memo<std::pair<Index, Index>> quotients;
  Memo<bool> areBelow;

private:
  std::deque<Atom> atoms;
  std::map<Size, Index, Size::Less> hostAtoms, converted;
  std::map<std::tuple<Atom::Kind, Index, Index>, const Atom *> known;
};

/// A conjunction of range checks; those that the ranges decide are dropped.
class Predicate {
public:
  /// `0 <= value < limit`, where the limit is never negative.
  struct Check {
    Index value, limit;
    auto operator<=>(const Check &) const = default;
  };

  /// Always true.
  Predicate() = default;
  static Predicate inRange(const Index &value, const Index &limit);
  static Predicate less(const Index &a, const Index &b);
  static Predicate equal(const Index &a, const Index &b) {
    return inRange(a - b, 1);
  }

  bool isAlways() const { return !never && all.empty(); }
  bool isNever() const { return never; }
  llvm::ArrayRef<Check> checks() const { return all; }

  Predicate &operator&=(const Predicate &other);
  friend Predicate operator&(Predicate a, const Predicate &b) { return a &= b; }
  bool operator==(const Predicate &) const = default;

private:
  bool never = false;
  llvm::SmallVector<Check, 2> all;
};

} // namespace dnn

#endif // DNN_ANALYSIS_INDEX_H
