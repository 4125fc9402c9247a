// A contraction's space of configs, over all the ways of presenting its
// operands.

#include "../Models.h"
#include "CostModel.h"
#include "Filter.h"
#include "Transposition.h"
#include "dnn/Schedule/Contract/Bf16x3.h"
#include "dnn/Support/Error.h"

using namespace dnn;
using namespace dnn::contract;

namespace {

/// What the kernel sees once `transpose`, `reorder` and `pieces` are settled.
struct Variant {
  Variant(const Contraction &plain, const ContractConfig &f)
      : c(plain), scheduler(c) {
    if (f.transpose)
      takeCopies(Transposition(c));
    if (f.reorder)
      takeCopies(FilterCopy(c, FilterCopy::Order(f.reorder)));
    if (f.pieces)
      c = *asBf16x3(c);
  }

  void takeCopies(const auto &copies) {
    copyTime += copies.estimateTime();
    c = copies.contraction();
  }

  Contraction c;
  Scheduler scheduler;
  double copyTime = 0;
};

/// Whether the filter's order also keeps a kernel with no patch from vectors.
bool paysWithoutPatch(const Contraction &c) {
  kernel::ViewAttr filter = c.operands[1 - c.lhsSide()].view;
  return FilterCopy::findFilter(c, /*forChannels=*/false) ||
         (c.hasChannelsLast() &&
          llvm::any_of(c.ordersK.front(), [&](unsigned loop) {
            return c.strideOf(filter, loop) == 1;
          }));
}

class ContractSpace : public Space {
public:
  explicit ContractSpace(Contraction contraction)
      : c(std::move(contraction)), pieces(asBf16x3(c)),
        canTranspose(Transposition(c).isPossible()) {}

  std::vector<StringRef> fields() const override {
    return ContractConfig::names();
  }
  /// On an H100, most of the gains that the model predicts for it are losses.
  bool needsTuning(const Config &config) const override {
    return config.get("stream_k");
  }
  std::optional<std::string> fallback() const override { return c.fallback; }

  std::optional<std::string> whyIllegal(const Config &config) const override {
    for (const auto &[name, value] : config.fields)
      if (!llvm::is_contained(ContractConfig::names(), name))
        return "a contraction has no config field '" + name + "'";
    llvm::Expected<Schedule> result = schedule(ContractConfig::from(config));
    return result ? std::nullopt
                  : std::optional(llvm::toString(result.takeError()));
  }

  double estimate(const Config &config) const override {
    if (auto known = estimates.find(config); known != estimates.end())
      return known->second;
    ContractConfig f = ContractConfig::from(config);
    return estimateTime(llvm::cantFail(schedule(f))) + variant(f).copyTime;
  }

  std::vector<Config> enumerate() const override {
    if (estimates.empty()) {
      bool transposes = transposingMustPay();
      search(transposes);
      if (transposes ? estimates.empty() : transposingMayPay())
        search(!transposes);
    }
    auto configs = llvm::make_first_range(estimates);
    return {configs.begin(), configs.end()};
  }

private:
  llvm::Expected<Schedule> schedule(const ContractConfig &f) const {
    if (f.transpose < 0 || f.transpose > canTranspose)
      return makeError(
          "expected transpose from 0 to {0} for this problem, got {1}",
          int(canTranspose), f.transpose);
    if (int last = f.reorder ? lastOrder(f.transpose) : 0;
        f.reorder < 0 || f.reorder > last)
      return makeError(
          "expected reorder from 0 to {0} for this problem, got {1}", last,
          f.reorder);
    if (f.pieces < 0 || f.pieces > pieces.has_value())
      return makeError(
          "expected pieces from 0 to {0} for this problem on {1}, got {2}",
          int(pieces.has_value()), c.target.name, f.pieces);
    return variant(f).scheduler.schedule(f);
  }

  const Variant &variant(const ContractConfig &f) const {
    std::unique_ptr<Variant> &known =
        variants[f.transpose][f.reorder][f.pieces];
    if (!known)
      known = std::make_unique<Variant>(c, f);
    return *known;
  }

  int lastOrder(bool transpose) const {
    std::optional<int> &known = lastOrders[transpose];
    if (!known)
      known = FilterCopy::lastOrder(variant({.transpose = transpose}).c);
    return *known;
  }

  /// Gathering rows of any length takes over twice the least time, and
  /// searching for the best way to do it is slow.
  bool transposingMustPay() const {
    if (!canTranspose || bf16x3MayPay() || !c.usesWarpgroups())
      return false;
    const Variant &v = variant({.transpose = 1});
    const Size &row = c.operands[c.lhsSide()].view.getSizes().back();
    return !row.isStatic() && !row.isMultipleOf(2) &&
           v.copyTime < 0.7 * leastTime(v.c);
  }

  /// Whether the copies and a perfect kernel would beat the best so far.
  bool transposingMayPay() const {
    if (!canTranspose)
      return false;
    const Variant &v = variant({.pieces = bf16x3MayPay(), .transpose = 1});
    double time = v.copyTime + leastTime(v.c);
    return llvm::all_of(llvm::make_second_range(estimates),
                        [&](double other) { return time < other; });
  }

  /// Cutting costs instructions and LDS, which a small gain would not repay.
  bool bf16x3MayPay() const {
    return pieces && pieces->mma.rate >= 2 * pieces->products * c.mma.rate;
  }

  void search(bool transpose) const {
    const Contraction &read = variant({.transpose = transpose}).c;
    int last = lastOrder(transpose);
    // The copies of a transposed image and of its filter go together.
    int first = transpose && last;
    for (int cut = 0; cut <= bf16x3MayPay(); ++cut)
      for (int order = first; order <= (first ? first : last); ++order) {
        const Variant &v =
            variant({.pieces = cut, .reorder = order, .transpose = transpose});
        bool onlyPatches = order && !paysWithoutPatch(read);
        for (auto &[time, f] : searchSchedules(v.c, v.scheduler, onlyPatches)) {
          f.transpose = transpose;
          f.reorder = order;
          f.pieces = cut;
          estimates.emplace(f.toConfig(), time + v.copyTime);
        }
      }
  }

  Contraction c;
  std::optional<Contraction> pieces;
  bool canTranspose;
  mutable std::optional<int> lastOrders[2];
  mutable std::unique_ptr<Variant> variants[2][FilterCopy::TapsLast + 1][2];
  mutable std::map<Config, double> estimates;
};

} // namespace

llvm::Expected<std::unique_ptr<Space>>
ContractScheduling::createSpace(Operation *op, const Target &target) const {
  llvm::Expected<Contraction> c =
      Contraction::analyze(cast<kernel::ContractOp>(op), target);
  if (!c)
    return c.takeError();
  return std::make_unique<ContractSpace>(std::move(*c));
}

Contraction contract::analyzeUnder(kernel::ContractOp op,
                                   const ContractConfig &fields,
                                   const Target &target) {
  return Variant(llvm::cantFail(Contraction::analyze(op, target)), fields).c;
}
