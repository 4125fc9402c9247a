// Finds a form's space of configs, and chooses within it.

#include "dnn/Conversion/KernelToGPU/Forms.h"
#include "dnn/Support/Error.h"
#include "dnn/Support/Suggest.h"
#include "mlir/IR/Operation.h"

#include <set>

using namespace dnn;

static std::array<const Form *, 2> forms() {
  return {&contractForm(), &reduceForm()};
}

const Form *dnn::formOf(mlir::Operation *op) {
  for (const Form *form : forms())
    if (form->name == op->getName().getStringRef())
      return form;
  return nullptr;
}

bool Space::isForm(mlir::Operation *op) { return formOf(op); }

llvm::Expected<std::unique_ptr<Space>> Space::create(mlir::Operation *form,
                                                     const Target &target) {
  return formOf(form)->createSpace(form, target);
}

std::vector<llvm::StringRef> Space::allFields() {
  std::vector<llvm::StringRef> fields;
  for (const Form *form : forms())
    llvm::append_range(fields, form->fields);
  return fields;
}

std::vector<Config> Space::ranked() const {
  std::vector<std::pair<double, Config>> scored;
  for (Config &config : enumerate())
    scored.emplace_back(estimate(config), std::move(config));
  llvm::sort(scored);
  std::vector<Config> configs;
  for (auto &[time, config] : scored)
    configs.push_back(std::move(config));
  return configs;
}

/// The nearest legal config to `start` that keeps the `given` fields, found by
/// halving or doubling a few of the others.
static std::optional<Config> repair(const Space &space, const Config &start,
                                    const Config &given) {
  constexpr int kMostChanges = 4;
  std::set<Config> seen = {start}, frontier = seen;
  for (int changes = 0; changes < kMostChanges; ++changes) {
    std::set<Config> next;
    for (const Config &config : frontier)
      for (llvm::StringRef name : space.fields()) {
        int64_t value = config.get(name, 1);
        for (int64_t other : {value / 2, value * 2}) {
          Config changed = config;
          changed.set(name, other);
          if (!other || given.fields.count(std::string_view(name)) ||
              !seen.insert(changed).second)
            continue;
          if (!space.whyIllegal(changed))
            return changed;
          next.insert(changed);
        }
      }
    frontier = std::move(next);
  }
  return std::nullopt;
}

llvm::Expected<Config> Space::complete(const Config &partial) const {
  std::vector<llvm::StringRef> own = fields(), all = allFields();
  Config given;
  for (const auto &[name, value] : partial.fields) {
    if (!llvm::is_contained(all, name))
      return makeError("unknown config field '{0}'{1}", name,
                       didYouMean(name, all));
    if (llvm::is_contained(own, name))
      given.set(name, value);
  }
  if (given.fields.size() == own.size() && !whyIllegal(given))
    return given;

  // The given values are laid over each candidate, so they need not be among
  // those that the space would try. Candidates that have them already go first.
  std::optional<Config> best, nearest;
  std::pair<int, double> bestScore;
  int fewest = INT32_MAX;
  for (Config config : enumerate()) {
    int changed = 0;
    for (const auto &[name, value] : given.fields) {
      changed += config.get(name) != value;
      config.set(name, value);
    }
    if (best && changed > bestScore.first)
      continue;
    if (changed && whyIllegal(config)) {
      if (changed < fewest)
        nearest = config;
      fewest = std::min(fewest, changed);
      continue;
    }
    std::pair score(changed, estimate(config));
    if (!best || std::tie(score, config) < std::tie(bestScore, *best)) {
      best = config;
      bestScore = score;
    }
  }
  if (best || (best = repair(*this, *nearest, given)))
    return *best;
  return makeError("the config '{0}' does not fit: {1} (as completed to '{2}')",
                   given.str(), *whyIllegal(*nearest), nearest->str());
}
