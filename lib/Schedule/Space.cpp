// Finds a kernel op's space of configs, and chooses within it.

#include "dnn/Schedule/Space.h"
#include "dnn/Support/Error.h"
#include "dnn/Support/Suggest.h"

#include <set>

using namespace dnn;

#include "dnn/Schedule/Interfaces.cpp.inc"

llvm::Expected<std::unique_ptr<Space>> Space::create(kernel::KernelOp kernelOp,
                                                     const Target &target) {
  return cast<SchedulableOp>(kernelOp.getOperation()).createSpace(target);
}

std::vector<llvm::StringRef> Space::allFields() {
  std::vector<llvm::StringRef> fields = ContractConfig::names();
  llvm::append_range(fields, ReduceConfig::names());
  return fields;
}

std::vector<Config> Space::ranked() const {
  std::vector<std::pair<double, Config>> scored;
  for (Config &config : enumerate())
    if (!needsTuning(config))
      scored.emplace_back(estimate(config), std::move(config));
  llvm::sort(scored);
  std::vector<Config> configs;
  configs.reserve(scored.size());
  for (auto &[time, config] : scored)
    configs.push_back(std::move(config));
  return configs;
}

/// The legal config nearest to any of `frontier` that keeps the `given` fields,
/// found by halving or doubling a few of the others.
static std::optional<Config>
repair(const Space &space, std::set<Config> frontier, const Config &given) {
  constexpr int kMostChanges = 3;
  std::set<Config> seen = frontier;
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
  // A config that was printed leaves out its defaults, and must come back as it
  // was.
  std::vector<Config> candidates = enumerate();
  // With a patch, `tile_k` would count something else than its author meant.
  if (given.get("tile_k") && !given.get("patch"))
    llvm::erase_if(candidates, [](const Config &c) { return c.get("patch"); });
  bool isWhole = llvm::all_of(own, [&](llvm::StringRef name) {
    return given.fields.contains(name.str()) || isOptional(name);
  });
  if ((isWhole && !whyIllegal(given)) || llvm::is_contained(candidates, given))
    return given;
  llvm::erase_if(candidates, [&](const Config &c) { return needsTuning(c); });

  // The given values are laid over each candidate, so they need not be among
  // those that the space would try. Candidates that have them already go first.
  std::map<int, std::set<Config>> byChanges;
  for (Config &config : candidates) {
    int changes = 0;
    for (const auto &[name, value] : given.fields) {
      changes += config.get(name) != value;
      config.set(name, value);
    }
    byChanges[changes].insert(std::move(config));
  }
  for (const auto &[changes, configs] : byChanges) {
    const Config *best = nullptr;
    double bestTime = 0;
    for (const Config &config : configs) {
      if (changes && whyIllegal(config))
        continue;
      if (double time = estimate(config); !best || time < bestTime) {
        best = &config;
        bestTime = time;
      }
    }
    if (best)
      return *best;
  }

  constexpr size_t kMostStarts = 32;
  std::set<Config> starts = {given};
  for (const auto &[changes, configs] : byChanges)
    for (const Config &config : configs)
      if (starts.size() < kMostStarts)
        starts.insert(config);
  if (std::optional<Config> repaired = repair(*this, starts, given))
    return *repaired;
  // The plainest one has no reason of its own to fail.
  const Config &nearest = *std::ranges::min_element(
      byChanges.begin()->second, {},
      [](const Config &config) { return config.fields.size(); });
  return makeError("the config '{0}' does not fit: {1} (as completed to '{2}')",
                   given.str(), *whyIllegal(nearest), nearest.str());
}
