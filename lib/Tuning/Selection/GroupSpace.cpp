// Joins the spaces of a fusion group's kernel ops, and picks the candidates to
// try.

#include "dnn/Tuning/Selection/GroupSpace.h"

#include "dnn/Support/Error.h"
#include "dnn/Support/Suggest.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringExtras.h"

#include <cmath>
#include <set>

using namespace dnn;
using llvm::Expected;

namespace {

/// How much slower than its best the model may think a candidate.
constexpr double kMaxEstimateRatio = 4;
/// The estimate that a candidate is forgiven, as a logarithm, for being far
/// from all others and for each value of a field that none of them has.
constexpr double kDistanceReward = 0.25;
constexpr double kNewValueReward = 0.1;

int countDifferences(const Config &a, const Config &b) {
  int count = 0;
  for (const auto &[name, value] : a.fields)
    count += b.get(name) != value;
  for (const auto &[name, value] : b.fields)
    count += value != 0 && !a.fields.contains(name);
  return count;
}

/// Greedy: each pick has the best estimate less its rewards for novelty.
Expected<std::vector<Config>> pickDiverse(const Space &space,
                                          const Config &partial, size_t count) {
  struct Entry {
    Config config;
    double penalty;
    int distance = INT_MAX;
  };
  std::vector<Config> picked(1);
  if (llvm::Error error = space.complete(partial).moveInto(picked.front()))
    return error;
  auto agrees = [&](const Config &config) {
    return llvm::all_of(partial.fields, [&](const auto &field) {
      return config.get(field.first) == picked.front().get(field.first);
    });
  };
  double best = space.estimate(picked.front());
  std::vector<Entry> pool;
  for (Config &config : space.enumerate())
    if (double ratio = space.estimate(config) / best;
        ratio <= kMaxEstimateRatio && agrees(config))
      pool.push_back({std::move(config), std::log(ratio)});

  std::set<std::pair<std::string, int64_t>> tried;
  while (picked.size() < count) {
    tried.insert(picked.back().fields.begin(), picked.back().fields.end());
    const Entry *next = nullptr;
    double nextScore = INFINITY;
    for (Entry &entry : pool) {
      entry.distance = std::min(entry.distance,
                                countDifferences(entry.config, picked.back()));
      if (entry.distance == 0)
        continue;
      auto newValues = llvm::count_if(entry.config.fields, [&](auto &field) {
        return !tried.contains(field);
      });
      double score = entry.penalty -
                     kDistanceReward * (1 - 1.0 / entry.distance) -
                     kNewValueReward * std::sqrt(newValues);
      if (score < nextScore)
        std::tie(next, nextScore) = std::pair(&entry, score);
    }
    if (!next)
      break;
    picked.push_back(next->config);
  }
  return picked;
}

/// One partial config for each of `count` kernel ops.
Expected<std::vector<Config>> parseForOps(StringRef partial, size_t count) {
  Expected<std::vector<Config>> parts = parseGroupConfig(partial);
  if (!parts || parts->size() == count)
    return parts;
  if (parts->size() == 1)
    return std::vector<Config>(count, parts->front());
  return makeError("the config has {0} parts, but the problem has {1}",
                   parts->size(), count);
}

} // namespace

Expected<std::vector<Config>> dnn::parseGroupConfig(StringRef text) {
  static const std::vector<StringRef> known = Space::allFields();
  SmallVector<StringRef> parts;
  text.split(parts, ';');
  std::vector<Config> configs;
  for (StringRef part : parts) {
    if (llvm::Error error =
            Config::parse(part).moveInto(configs.emplace_back()))
      return error;
    for (const auto &[name, value] : configs.back().fields)
      if (!llvm::is_contained(known, name))
        return makeError("unknown config field '{0}'{1}", name,
                         didYouMean(name, known));
  }
  return configs;
}

Expected<GroupSpace> GroupSpace::create(ArrayRef<kernel::KernelOp> ops,
                                        const Target &target) {
  std::vector<std::unique_ptr<Space>> spaces;
  for (kernel::KernelOp op : ops)
    if (llvm::Error error =
            Space::create(op, target).moveInto(spaces.emplace_back()))
      return error;
  return GroupSpace(std::move(spaces));
}

std::optional<std::string> GroupSpace::whyIllegal(StringRef config) const {
  Expected<std::vector<Config>> parts = parseGroupConfig(config);
  if (!parts)
    return llvm::toString(parts.takeError());
  if (parts->size() != spaces.size())
    return llvm::formatv("it has {0} parts, but the problem has {1}",
                         parts->size(), spaces.size())
        .str();
  for (auto [space, part] : llvm::zip_equal(spaces, *parts)) {
    std::vector<StringRef> fields = space->fields();
    for (const auto &[name, value] : part.fields)
      if (!llvm::is_contained(fields, name))
        return "'" + name + "' is a field of another kind of kernel";
    if (std::optional<std::string> reason = space->whyIllegal(part))
      return reason;
  }
  return std::nullopt;
}

bool GroupSpace::needsTuning(StringRef config) const {
  std::vector<Config> parts = llvm::cantFail(parseGroupConfig(config));
  return llvm::any_of(llvm::zip_equal(spaces, parts), [](auto pair) {
    return std::get<0>(pair)->needsTuning(std::get<1>(pair));
  });
}

double GroupSpace::estimate(StringRef config) const {
  std::vector<Config> parts = llvm::cantFail(parseGroupConfig(config));
  double sum = 0;
  for (auto [space, part] : llvm::zip_equal(spaces, parts))
    sum += space->estimate(part);
  return sum;
}

Expected<std::string> GroupSpace::complete(StringRef partial) const {
  std::vector<Config> parts;
  if (llvm::Error error = parseForOps(partial, spaces.size()).moveInto(parts))
    return error;
  for (auto [space, part] : llvm::zip_equal(spaces, parts))
    if (llvm::Error error = space->complete(part).moveInto(part))
      return error;
  return llvm::join(llvm::map_to_vector(parts, std::mem_fn(&Config::str)), ";");
}

Expected<std::vector<std::string>>
GroupSpace::pickCandidates(size_t count, StringRef partial) const {
  std::vector<Config> parts;
  if (llvm::Error error = parseForOps(partial, spaces.size()).moveInto(parts))
    return error;
  std::vector<std::vector<Config>> picks;
  size_t longest = 0;
  for (auto [space, part] : llvm::zip_equal(spaces, parts)) {
    if (llvm::Error error =
            pickDiverse(*space, part, count).moveInto(picks.emplace_back()))
      return error;
    longest = std::max(longest, picks.back().size());
  }
  std::vector<std::string> candidates;
  for (size_t rank = 0; rank < longest; ++rank) {
    auto pick = [&](const std::vector<Config> &configs) {
      return configs[rank % configs.size()].str();
    };
    candidates.push_back(llvm::join(llvm::map_to_vector(picks, pick), ";"));
  }
  return candidates;
}
