// A contraction's space of configs, over all the ways of presenting its
// factors.

#include "Filter.h"
#include "Lower.h"
#include "Pieces.h"
#include "dnn/Support/Error.h"

using namespace dnn;
using namespace dnn::contract;

namespace {

/// What the kernel sees once `reorder` and `pieces` are settled.
struct Variant {
  Variant(Contraction contraction, double copyTime)
      : c(std::move(contraction)), planner(c), copyTime(copyTime) {}

  Contraction c;
  Planner planner;
  double copyTime;
};

class ContractSpace : public Space {
public:
  explicit ContractSpace(Contraction contraction)
      : c(std::move(contraction)), lastOrder(FilterCopy::lastOrder(c)),
        pieces(inPieces(c)) {}

  std::vector<StringRef> fields() const override { return Fields::names(); }
  std::optional<std::string> fallback() const override { return c.fallback; }

  std::optional<std::string> whyIllegal(const Config &config) const override {
    for (const auto &[name, value] : config.fields)
      if (!llvm::is_contained(Fields::names(), name))
        return "a contraction has no config field '" + name + "'";
    llvm::Expected<Plan> result = plan(Fields::from(config));
    return result ? std::nullopt
                  : std::optional(llvm::toString(result.takeError()));
  }

  double estimate(const Config &config) const override {
    if (auto known = estimates.find(config); known != estimates.end())
      return known->second;
    Fields f = Fields::from(config);
    return estimateTime(llvm::cantFail(plan(f))) +
           variant(f.reorder, f.pieces).copyTime;
  }

  int brokenRules(const Config &config) const override {
    return countBrokenRules(llvm::cantFail(plan(Fields::from(config))));
  }

  std::vector<Config> enumerate() const override {
    if (estimates.empty())
      for (int cut = 0; cut <= piecesMayPay(); ++cut)
        for (int order = 0; order <= lastOrder; ++order)
          search(order, cut);
    auto configs = llvm::make_first_range(estimates);
    return {configs.begin(), configs.end()};
  }

private:
  llvm::Expected<Plan> plan(const Fields &f) const {
    if (f.reorder < 0 || f.reorder > lastOrder)
      return makeError(
          "expected reorder from 0 to {0} for this problem, got {1}", lastOrder,
          f.reorder);
    if (f.pieces < 0 || f.pieces > pieces.has_value())
      return makeError(
          "expected pieces from 0 to {0} for this problem on {1}, got {2}",
          int(pieces.has_value()), c.target.name, f.pieces);
    return variant(f.reorder, f.pieces).planner.plan(f);
  }

  const Variant &variant(int order, bool cut) const {
    std::unique_ptr<Variant> &known = variants[order][cut];
    if (!known) {
      std::optional<FilterCopy> copy;
      if (order)
        copy.emplace(c, FilterCopy::Order(order));
      Contraction seen = copy ? copy->contraction() : c;
      known = std::make_unique<Variant>(cut ? *inPieces(seen) : seen,
                                        copy ? copy->estimateTime() : 0);
    }
    return *known;
  }

  /// Cutting costs instructions and LDS, which a small gain would not repay.
  bool piecesMayPay() const {
    return pieces &&
           pieces->multiplier.rate >= 2 * pieces->products * c.multiplier.rate;
  }

  void search(int order, bool cut) const {
    const Variant &v = variant(order, cut);
    for (auto &[time, f] : searchPlans(v.c, v.planner)) {
      f.reorder = order;
      f.pieces = cut;
      estimates.emplace(f.toConfig(), time + v.copyTime);
    }
  }

  Contraction c;
  int lastOrder;
  std::optional<Contraction> pieces;
  mutable std::unique_ptr<Variant> variants[FilterCopy::TapsLast + 1][2];
  mutable std::map<Config, double> estimates;
};

} // namespace

std::unique_ptr<Space> contract::createSpace(Contraction contraction) {
  return std::make_unique<ContractSpace>(std::move(contraction));
}
