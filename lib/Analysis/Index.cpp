// The simplification rules of symbolic indices.

#include "dnn/Analysis/Index.h"
#include "mlir/IR/AffineExpr.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

#include <numeric>

using namespace dnn;
using llvm::divideFloorSigned;

Range Index::range() const {
  __int128 least = offset, most = offset;
  for (auto [atom, factor] : sum) {
    least += __int128(factor) * (factor > 0 ? atom->min : atom->max);
    most += __int128(factor) * (factor > 0 ? atom->max : atom->min);
  }
  auto saturate = [](__int128 value) -> int64_t {
    return value > kUnbounded    ? kUnbounded
           : value < -kUnbounded ? -kUnbounded
                                 : value;
  };
  return {saturate(least), saturate(most)};
}

bool Index::isSize() const {
  return llvm::all_of(sum, [](Term t) { return t.atom->kind == Atom::Host; });
}

Size Index::toSize() const {
  Size size = offset;
  for (auto [atom, factor] : sum)
    if (atom->kind == Atom::Host)
      size += atom->size * factor;
  return size;
}

/// A size that `index` never exceeds.
static Size upperBound(const Index &index) {
  Size bound = index.toSize();
  for (auto [atom, factor] : index.terms())
    if (atom->kind != Atom::Host)
      bound += (factor < 0        ? atom->min
                : atom->size == 0 ? atom->max
                                  : atom->size - 1) *
               factor;
  return bound;
}

/// A term is an atom that the host does not know, times a size.
static const Atom &baseOf(Index::Term term) {
  const Atom &atom = *term.atom;
  return atom.kind == Atom::Mul && atom.rhs.isSize()
             ? *atom.lhs.terms().front().atom
             : atom;
}
static Size scaleOf(Index::Term term) {
  return &baseOf(term) == term.atom ? term.factor
                                    : term.atom->rhs.toSize() * term.factor;
}

bool Index::isUniform() const {
  return llvm::all_of(sum, [](Term t) { return t.atom->uniform; });
}

int Index::depth() const {
  int deepest = 0;
  for (Term term : sum)
    deepest = std::max(deepest, term.atom->depth);
  return deepest;
}

bool Index::isMultipleOf(int64_t divisor) const {
  return offset % divisor == 0 &&
         llvm::all_of(sum, [&](Term t) { return t.factor % divisor == 0; });
}

bool Index::uses(const Index &variable) const {
  return !variable.isConstant() && llvm::any_of(sum, [&](Term t) {
    return t.atom == variable.sum.front().atom || t.atom->lhs.uses(variable) ||
           t.atom->rhs.uses(variable);
  });
}

Index Index::filter(llvm::function_ref<bool(const Atom &)> keep) const {
  Index part;
  for (Term term : sum)
    if (keep(*term.atom))
      part.sum.push_back(term);
  return part;
}

/// Undoes a delinearization: c * (x / c) + x % c is x.
void Index::recombine() {
  for (Term remainder : sum) {
    const Atom &mod = baseOf(remainder);
    if (mod.kind != Atom::Mod || !mod.rhs.isSize())
      continue;
    for (Term quotient : sum) {
      const Atom &div = baseOf(quotient);
      if (div.kind != Atom::Div || div.rhs != mod.rhs || div.lhs != mod.lhs)
        continue;
      Size scale = scaleOf(remainder);
      if (scaleOf(quotient) != scale * mod.rhs.toSize())
        continue;
      llvm::erase_if(sum, [&](Term t) {
        return t.atom == remainder.atom || t.atom == quotient.atom;
      });
      *this += mod.lhs * mod.context->size(scale);
      return;
    }
  }
}

Index IndexContext::variable(int64_t min, int64_t max, bool uniform, int depth,
                             const Size &end) {
  if (min >= max)
    return min;
  atoms.push_back({Atom::Variable, 0, 0, min, max, uniform, depth, atoms.size(),
                   this, end.isStatic() ? 0 : end});
  return Index(atoms.back());
}

Index IndexContext::hostAtom(const Size &value, Range within) {
  if (value.isStatic())
    return value.constant();
  auto [known, isNew] = hostAtoms.try_emplace(value);
  if (isNew) {
    Range range = value.range(facts);
    known->second = variable(std::max(range.min, within.min),
                             std::min(range.max, within.max), true);
    if (!known->second.isConstant()) {
      atoms.back().kind = Atom::Host;
      atoms.back().size = value;
    }
  }
  return known->second;
}

Index IndexContext::size(const Size &value) {
  if (value.isStatic())
    return value.constant();
  if (auto known = converted.find(value); known != converted.end())
    return known->second;
  Index sum = value.constant();
  for (const auto &[coefficient, factors] : value.terms())
    sum += hostAtom(Size(factors)) * coefficient;
  // Terms that partly cancel would lose their range.
  if (Range range = value.range(facts);
      sum.min() < range.min || sum.max() > range.max)
    sum = hostAtom(floorDiv(value, value.content())) * value.content();
  return converted[value] = sum;
}

llvm::SmallVector<Index> IndexContext::sizes(llvm::ArrayRef<Size> values) {
  llvm::SmallVector<Index> indices;
  for (const Size &value : values)
    indices.push_back(size(value));
  return indices;
}

/// A size that the result of an operation stays below, or 0.
static Size findBound(Atom::Kind kind, const Index &lhs, const Index &rhs) {
  Size bound;
  if (kind == Atom::Min && lhs.isSize())
    bound = lhs.toSize() + 1;
  else if (!rhs.isSize())
    return 0;
  else if (kind == Atom::Mod || kind == Atom::Min)
    bound = rhs.toSize() + (kind == Atom::Min);
  else if (kind == Atom::Div && rhs.isConstant())
    bound = floorDiv(upperBound(lhs), rhs.constant()) + 1;
  else if (kind == Atom::Div)
    bound = exactDiv(upperBound(lhs) + 1, rhs.toSize()).value_or(0);
  return bound.isStatic() ? 0 : bound;
}

Index IndexContext::atom(Atom::Kind kind, const Index &lhs, const Index &rhs,
                         int64_t min, int64_t max) {
  if (min == max)
    return min;
  if (lhs.isSize() && rhs.isSize() && kind != Atom::Xor) {
    Size a = lhs.toSize(), b = rhs.toSize();
    return kind == Atom::Mod   ? hostAtom(modulo(a, b), {min, max})
           : kind == Atom::Div ? size(floorDiv(a, b))
           : kind == Atom::Min ? size(minOf(a, b))
           : kind == Atom::Max ? size(maxOf(a, b))
                               : size(a * b);
  }
  const Atom *&atom = known[{kind, lhs, rhs}];
  if (!atom) {
    Size bound = hostAtoms.empty() ? 0 : findBound(kind, lhs, rhs);
    if (bound != 0)
      max = std::clamp(bound.range(facts).max - 1, min, max);
    atoms.push_back(
        {kind, lhs, rhs, min, max, lhs.isUniform() && rhs.isUniform(),
         std::max(lhs.depth(), rhs.depth()), atoms.size(), this, bound});
    atom = &atoms.back();
  }
  return Index(*atom);
}

static IndexContext &contextOf(const Index &symbolic) {
  return *symbolic.terms().front().atom->context;
}

static Index makeAtom(Atom::Kind kind, const Index &a, const Index &b,
                      int64_t min, int64_t max) {
  return contextOf(a.isConstant() ? b : a).atom(kind, a, b, min, max);
}

static Index multiplyAtoms(const Index &a, const Index &b) {
  Range range = a.range() * b.range();
  return makeAtom(Atom::Mul, a, b, range.min, range.max);
}

/// Gives what `compute` gave when it first had these operands.
template <typename Result>
static Result recall(IndexContext::Memo<Result> &memo, const Index &a,
                     const Index &b, auto compute) {
  std::pair key(a, b);
  auto known = memo.find(key);
  return known != memo.end() ? known->second
                             : memo.emplace(key, compute()).first->second;
}

/// Multiplies each term, and leaves the size's constant factor outside.
static Index distribute(const Index &x, const Size &size) {
  IndexContext &context = contextOf(x);
  Index product = context.size(x.toSize() * size);
  for (Index::Term term : x.terms()) {
    if (term.atom->kind == Atom::Host)
      continue;
    const Atom *atom = &baseOf(term);
    Size scale = scaleOf({term.atom, 1}) * size;
    int64_t content = scale.content();
    Index host = context.hostAtom(floorDiv(scale, content));
    product += (host.isConstant() ? Index(*atom) * host
                                  : multiplyAtoms(Index(*atom), host)) *
               (content * term.factor);
  }
  return product;
}

/// Writes x as unit * high + low, with all multiples of unit in high.
static std::pair<Index, Index> splitAt(const Index &x, int64_t unit) {
  Index high = divideFloorSigned(x.constant(), unit);
  Index low = llvm::mod(x.constant(), unit);
  for (auto [atom, factor] : x.terms()) {
    if (factor % unit == 0)
      high += Index(*atom) * (factor / unit);
    else
      low += Index(*atom) * factor;
  }
  return {high, low};
}

static std::pair<Index, Index> divMod(const Index &x, int64_t divisor) {
  assert(divisor > 0 && "divisors are positive");
  if (x.isConstant())
    return {divideFloorSigned(x.constant(), divisor),
            llvm::mod(x.constant(), divisor)};
  if (x.isSize())
    return {
        contextOf(x).size(floorDiv(x.toSize(), divisor)),
        contextOf(x).hostAtom(modulo(x.toSize(), divisor), {0, divisor - 1})};
  auto [quotient, rest] = splitAt(x, divisor);
  int64_t first = divideFloorSigned(rest.min(), divisor);
  if (first == divideFloorSigned(rest.max(), divisor))
    return {quotient + first, rest - first * divisor};

  // Terms that stay below a factor of the divisor cannot carry into the others.
  llvm::SmallVector<Index::Term> terms(rest.terms());
  llvm::stable_sort(terms, [](Index::Term a, Index::Term b) {
    return std::abs(a.factor) > std::abs(b.factor);
  });
  int64_t unit = divisor;
  for (Index::Term term : terms) {
    unit = std::gcd(unit, term.factor);
    if (unit == 1)
      break;
    auto [high, low] = splitAt(rest, unit);
    if (low.min() >= 0 && low.max() < unit) {
      auto [q, r] = divMod(high, divisor / unit);
      return {quotient + q, r * unit + low};
    }
  }

  // Atoms divide what is never negative, so the machine can do it unsigned.
  if (first < 0) {
    quotient += first;
    rest += -first * divisor;
  }
  return {quotient + makeAtom(Atom::Div, rest, divisor, rest.min() / divisor,
                              rest.max() / divisor),
          makeAtom(Atom::Mod, rest, divisor, 0, divisor - 1)};
}

/// For a divisor that is not constant.
static std::pair<Index, Index> divMod(const Index &x, const Index &divisor) {
  // The machine divides unsigned, so each sign has a division of its own.
  if (x.min() < 0) {
    auto [up, above] = divMod(maxOf(x, 0), divisor);
    auto [down, below] = divMod(maxOf(x * -1, 0) + divisor - 1, divisor);
    return {up - down, above + divisor - 1 - below};
  }
  Index high = x, low = 0, rest = divisor;
  int64_t unit = 1;
  if (divisor.isSize() && !x.isSize()) {
    // What stays below a factor of the divisor is part of the remainder, so a
    // vector within an aligned row needs one division.
    Size size = divisor.toSize();
    if (isAtMost(upperBound(x) + 1, size))
      return {0, x};
    for (unit = size.content() & -size.content();; unit /= 2) {
      std::tie(high, low) = splitAt(x, unit);
      if (high.min() >= 0 && low.min() >= 0 && low.max() < unit)
        break;
    }
    rest = contextOf(divisor).hostAtom(floorDiv(size, unit));
  }
  if (high.isConstant() && rest.isConstant())
    return {high / rest, high % rest * unit + low};
  if (high.max() < rest.min())
    return {0, x};
  Index remainder =
      makeAtom(Atom::Mod, high, rest, 0, std::min(high.max(), rest.max() - 1));
  return {makeAtom(Atom::Div, high, rest, high.min() / rest.max(),
                   high.max() / std::max<int64_t>(rest.min(), 1)),
          remainder * unit + low};
}

static std::pair<Index, Index> divide(const Index &a, const Index &b) {
  if (b.isConstant() && (a.isConstant() || !a.isSize()))
    return divMod(a, b.constant());
  return recall(contextOf(a.isConstant() ? b : a).quotients, a, b, [&] {
    return b.isConstant() ? divMod(a, b.constant()) : divMod(a, b);
  });
}

namespace dnn {

Index operator+(const Index &a, const Index &b) {
  Index result(a.offset + b.offset);
  if (a.isConstant() && b.isConstant())
    return result;
  const Index::Term *i = a.sum.begin(), *j = b.sum.begin();
  while (i != a.sum.end() || j != b.sum.end()) {
    if (j == b.sum.end() || (i != a.sum.end() && i->atom->id < j->atom->id)) {
      result.sum.push_back(*i++);
    } else if (i == a.sum.end() || j->atom->id < i->atom->id) {
      result.sum.push_back(*j++);
    } else {
      if (int64_t factor = i->factor + j->factor)
        result.sum.push_back({i->atom, factor});
      ++i, ++j;
    }
  }
  if (!a.isConstant() && !b.isConstant())
    result.recombine();
  return result;
}

Index operator*(const Index &a, const Index &b) {
  if (!b.isConstant()) {
    if (a.isConstant())
      return b * a;
    return recall(contextOf(b).products, a, b, [&] {
      return b.isSize()   ? distribute(a, b.toSize())
             : a.isSize() ? distribute(b, a.toSize())
                          : multiplyAtoms(a, b);
    });
  }
  if (a.isConstant() || b.offset == 0)
    return a.offset * b.offset;
  Index result = a;
  result.offset *= b.offset;
  for (Index::Term &term : result.sum)
    term.factor *= b.offset;
  return result;
}

Index operator/(const Index &a, const Index &b) { return divide(a, b).first; }

Index operator%(const Index &a, const Index &b) { return divide(a, b).second; }

Index operator^(const Index &a, const Index &b) {
  if (a.isConstant() && b.isConstant())
    return a.offset ^ b.offset;
  if (a.max() < b.max())
    return b ^ a;
  if (b.max() == 0)
    return a;
  // Bits that the smaller operand cannot reach stay a plain sum.
  int64_t reach = llvm::NextPowerOf2(b.max());
  auto [high, low] = divMod(a, reach);
  if (low.isConstant() && b.isConstant())
    return high * reach + (low ^ b);
  return high * reach +
         (low == 0 ? b : makeAtom(Atom::Xor, low, b, 0, reach - 1));
}

std::strong_ordering operator<=>(const Index &a, const Index &b) {
  if (auto order = std::pair(a.sum.size(), a.offset) <=>
                   std::pair(b.sum.size(), b.offset);
      order != 0)
    return order;
  for (auto [x, y] : llvm::zip(a.sum, b.sum))
    if (auto order =
            std::pair(x.atom->id, x.factor) <=> std::pair(y.atom->id, y.factor);
        order != 0)
      return order;
  return std::strong_ordering::equal;
}

} // namespace dnn

static bool neverAbove(const Index &a, const Index &b) {
  return a.max() <= b.min() || (a - b).max() <= 0;
}

Index dnn::minOf(const Index &a, const Index &b) {
  if (neverAbove(a, b))
    return a;
  if (neverAbove(b, a))
    return b;
  return makeAtom(Atom::Min, a, b, std::min(a.min(), b.min()),
                  std::min(a.max(), b.max()));
}

Index dnn::maxOf(const Index &a, const Index &b) {
  if (neverAbove(a, b))
    return b;
  if (neverAbove(b, a))
    return a;
  return makeAtom(Atom::Max, a, b, std::max(a.min(), b.min()),
                  std::max(a.max(), b.max()));
}

llvm::SmallVector<Index> dnn::delinearize(Index index,
                                          llvm::ArrayRef<Index> extents) {
  llvm::SmallVector<Index> parts(extents.size());
  // From the outside in, so that loops which are contiguous in some buffer add
  // up to their common remainder again.
  for (size_t i = 0; i < extents.size(); ++i) {
    Index inner = 1;
    for (const Index &extent : extents.drop_front(i + 1))
      inner = inner * extent;
    parts[i] = index / inner;
    index = index % inner;
  }
  return parts;
}

llvm::SmallVector<Index> dnn::delinearize(Index index,
                                          llvm::ArrayRef<int64_t> extents) {
  return delinearize(std::move(index), llvm::to_vector_of<Index>(extents));
}

Index dnn::evaluate(mlir::AffineExpr expression,
                    llvm::ArrayRef<Index> dimensions,
                    llvm::ArrayRef<Index> symbols) {
  if (auto symbol = llvm::dyn_cast<mlir::AffineSymbolExpr>(expression))
    return symbols[symbol.getPosition()];
  if (auto constant = llvm::dyn_cast<mlir::AffineConstantExpr>(expression))
    return constant.getValue();
  if (auto dimension = llvm::dyn_cast<mlir::AffineDimExpr>(expression))
    return dimensions[dimension.getPosition()];
  auto binary = llvm::cast<mlir::AffineBinaryOpExpr>(expression);
  Index lhs = evaluate(binary.getLHS(), dimensions, symbols);
  Index rhs = evaluate(binary.getRHS(), dimensions, symbols);
  switch (expression.getKind()) {
  case mlir::AffineExprKind::Add:
    return lhs + rhs;
  case mlir::AffineExprKind::Mul:
    return lhs * rhs;
  case mlir::AffineExprKind::Mod:
    return lhs % rhs;
  case mlir::AffineExprKind::FloorDiv:
    return lhs / rhs;
  default:
    return ceilDiv(lhs, rhs);
  }
}

Predicate Predicate::inRange(const Index &value, const Index &limit) {
  Predicate predicate;
  if (value.max() < 0 || neverAbove(limit, value)) {
    predicate.never = true;
    return predicate;
  }
  if (value.min() >= 0 && neverAbove(value + 1, limit))
    return predicate;
  if (!limit.isConstant() && limit.isSize() && value.min() >= 0 &&
      recall(contextOf(limit).areBelow, value, limit,
             [&] { return isAtMost(upperBound(value) + 1, limit.toSize()); }))
    return predicate;

  if (value.terms().size() == 1) {
    const Atom &atom = *value.terms().front().atom;
    if (value == Index(atom) && atom.kind == Atom::Div && atom.rhs.isSize())
      return inRange(atom.lhs, limit * atom.rhs);
  }

  // Neighbours within one unit share a check, which is what lets a vector pass
  // or fail as a whole.
  for (Index::Term term : llvm::reverse(value.terms())) {
    int64_t unit = std::gcd(term.factor, limit.constant());
    for (Index::Term part : limit.terms())
      unit = std::gcd(unit, part.factor);
    if (unit == 1)
      continue;
    auto [high, low] = splitAt(value, unit);
    if (low.min() >= 0 && low.max() < unit)
      return inRange(high, limit / unit);
  }
  predicate.all.push_back({value, limit});
  return predicate;
}

Predicate Predicate::less(const Index &a, const Index &b) {
  int64_t least = std::min({a.min(), b.min(), int64_t(0)});
  return inRange(a - least, b - least);
}

Predicate &Predicate::operator&=(const Predicate &other) {
  never |= other.never;
  if (never) {
    all.clear();
    return *this;
  }
  for (const Check &check : other.all)
    if (!llvm::is_contained(all, check))
      all.push_back(check);
  return *this;
}
