// The order in which explicit configs, records and the model are asked.

#include "dnn/Tuning/Selection/Selector.h"

#include "dnn/Support/Error.h"
#include "dnn/Target/Target.h"
#include "dnn/Tuning/Database/UserDatabase.h"
#include "dnn/Tuning/Selection/Key.h"
#include "llvm/Support/FileSystem.h"

#include <algorithm>
#include <cmath>

using namespace dnn;
using llvm::Expected;
using llvm::formatv;

namespace {

/// Keys looked at on each side of the problem's, and records tried among them.
constexpr unsigned kNeighbourReach = 128;
constexpr size_t kNeighboursTried = 6;

/// How much slower than its own choice the model may think a neighbour's
/// config. A measurement says less the further away it was taken.
double getAllowedRatio(const RecordKey &key, const Record &record,
                       double distance) {
  std::string fixed = getStaticKey(key.problem);
  // The cost model of a contraction is fitted to the model that made such a
  // record, which knows better only at the record's own sizes.
  if (record.origin == Origin::Modelled &&
      StringRef(record.config).contains("tile_k"))
    return 1 + (fixed == record.key.problem ? 0.4 : 0.1) / (1 + distance);
  if (fixed == key.problem || StringRef(record.key.problem).contains('?'))
    return 1 + 0.4 / (1 + distance);
  // For a dynamic problem, a static record that was modelled counted other
  // code. One that was timed at the typical sizes knows better than the model.
  if (record.origin == Origin::Modelled)
    return 1 + 0.4 / (3 + distance);
  return fixed == record.key.problem ? 2 : 1 + 0.4 / (1 + distance);
}

/// What a record of a related target adds to a neighbour's distance.
constexpr double kRelatedDistance = 0.25;

/// `name`, and the targets whose records say something about it: a chip's
/// generic target, or a generic target's chips.
SmallVector<StringRef> getRelatedTargets(StringRef name) {
  SmallVector<StringRef> related = {name};
  for (const Target &chip : Target::all()) {
    if (chip.isGeneric() || chip.getFamily().empty())
      continue;
    if (chip.name == name)
      related.push_back(chip.getFamily());
    else if (chip.getFamily() == name)
      related.push_back(chip.name);
  }
  return related;
}

/// One selection in progress.
class Search {
public:
  Search(ArrayRef<std::unique_ptr<Database>> databases, const RecordKey &key,
         const GroupSpace &space, Selection &result)
      : databases(databases), key(key), space(space), result(result) {}

  bool takeOwnRecord() {
    for (const std::unique_ptr<Database> &database : databases) {
      std::optional<Record> record = readOwnRecord(*database);
      if (!record || (result.record && record->origin != Origin::Measured))
        continue;
      bool measured = record->origin == Origin::Measured;
      take(*record, measured ? ConfigSource::Measured : ConfigSource::Model);
      if (measured)
        break;
    }
    return result.record.has_value();
  }

  bool takeNeighbour(double modelEstimate) {
    for (const Neighbour &neighbour : findNeighbours()) {
      std::optional<Record> record;
      if (!succeeds(neighbour.database->find(neighbour.key).moveInto(record)) ||
          !record)
        continue;
      std::optional<std::string> objection = whyUnusable(*record);
      if (!objection && space.needsTuning(record->config))
        objection = "its config suits only the sizes that it was tuned for";
      if (!objection) {
        double ratio = space.estimate(record->config) / modelEstimate;
        if (ratio > getAllowedRatio(key, *record, neighbour.distance))
          objection = formatv("the model thinks it {0:f2} times as slow as its "
                              "own choice",
                              ratio);
      }
      result.steps.push_back(formatv(
          "neighbour in {0} at distance {1:f2}, {2} on {3} CUs{4}: {5}",
          neighbour.database->getName(), neighbour.distance,
          neighbour.key.problem, neighbour.key.cuCount,
          neighbour.key.target == key.target ? ""
                                             : " of " + neighbour.key.target,
          objection.value_or("taken")));
      if (!objection) {
        take(*record, ConfigSource::Neighbour);
        return true;
      }
    }
    result.steps.emplace_back("no usable neighbour");
    return false;
  }

  /// A config that failed in the tuner is never used without a word.
  void warnIfFailedBefore() {
    for (const std::unique_ptr<Database> &database : databases)
      for (Origin origin : {Origin::Measured, Origin::Modelled}) {
        std::vector<Trial> trials;
        succeeds(database->readTrials(key, origin).moveInto(trials));
        for (const Trial &trial : trials)
          if (trial.config == result.config && trial.outcome != Outcome::Ok)
            result.warnings.push_back(
                formatv("{0}: the config {1} failed when {2} was tuned ({3}: "
                        "{4})",
                        database->getName(), trial.config, key.problem,
                        toString(trial.outcome), trial.reason));
      }
  }

  bool skippedOwnRecord = false;

private:
  struct Neighbour {
    double distance;
    RecordKey key;
    const Database *database;
  };

  bool succeeds(llvm::Error error) {
    if (!error)
      return true;
    std::string warning =
        llvm::toString(std::move(error)) + "; compiling without it";
    if (!llvm::is_contained(result.warnings, warning))
      result.warnings.push_back(std::move(warning));
    return false;
  }

  void take(const Record &record, ConfigSource source) {
    result.config = record.config;
    result.source = source;
    result.record = record;
  }

  std::optional<std::string> whyUnusable(const Record &record) const {
    if (record.generator != kGeneratorVersion)
      return formatv("it is stale (generator {0}, now {1})", record.generator,
                     kGeneratorVersion);
    if (std::optional<std::string> reason = space.whyIllegal(record.config))
      return "its config is illegal (" + *reason + ")";
    return std::nullopt;
  }

  std::optional<Record> readOwnRecord(const Database &database) {
    auto note = [&](const Twine &text) {
      result.steps.push_back((database.getName() + ": " + text).str());
    };
    std::optional<Record> record;
    if (!succeeds(database.find(key).moveInto(record))) {
      note("unreadable");
    } else if (!record) {
      note("no record");
    } else if (std::optional<std::string> reason = whyUnusable(*record)) {
      note("record skipped: " + *reason);
      // A new generator makes all records stale at once: one line covers them.
      result.warnings.push_back(
          record->generator != kGeneratorVersion
              ? formatv("{0}: skipping stale records (generator {1}, now {2}); "
                        "run dnn-gen tune again",
                        database.getName(), record->generator,
                        kGeneratorVersion)
                    .str()
              : formatv("{0}: skipping the record of {1}: {2}",
                        database.getName(), key.problem, *reason)
                    .str());
      skippedOwnRecord = true;
      record.reset();
    } else if (record->timeUs) {
      note(formatv("measured record, {0:f2} us on {1}", *record->timeUs,
                   record->device));
    } else {
      note("modelled record");
    }
    return record;
  }

  /// The nearest first; an earlier database wins a tie.
  std::vector<Neighbour> findNeighbours() {
    std::vector<Neighbour> nearest;
    for (StringRef target : getRelatedTargets(key.target))
      for (const std::unique_ptr<Database> &database : databases)
        addNeighbours(*database, target, nearest);
    return nearest;
  }

  void addNeighbours(const Database &database, StringRef target,
                     std::vector<Neighbour> &nearest) {
    bool isOwn = target == key.target;
    bool wantsDynamic = false;
    auto consider = [&](StringRef problem, unsigned cuCount) {
      if (problem.contains('?') != wantsDynamic)
        return;
      std::optional<double> apart = getKeyDistance(key.problem, problem);
      if (!apart || cuCount == 0 ||
          (isOwn && cuCount == key.cuCount && problem == key.problem))
        return;
      *apart += std::abs(std::log2(double(cuCount) / key.cuCount)) +
                (isOwn ? 0 : kRelatedDistance);
      auto place =
          std::ranges::upper_bound(nearest, *apart, {}, &Neighbour::distance);
      if (size_t(place - nearest.begin()) == kNeighboursTried)
        return;
      nearest.insert(
          place, {*apart, {target.str(), problem.str(), cuCount}, &database});
      if (nearest.size() > kNeighboursTried)
        nearest.pop_back();
    };
    // Dynamic keys sort apart from the static ones of their sizes.
    auto visitAround = [&](const std::string &problem) {
      succeeds(database.visitAround({target.str(), problem, key.cuCount},
                                    getKeyFamily(problem), kNeighbourReach,
                                    consider));
    };
    visitAround(getStaticKey(key.problem));
    wantsDynamic = true;
    visitAround(key.problem);
  }

  ArrayRef<std::unique_ptr<Database>> databases;
  const RecordKey &key;
  const GroupSpace &space;
  Selection &result;
};

} // namespace

std::shared_ptr<const Selector> Selector::open(ArrayRef<std::string> named,
                                               bool useUserDatabase) {
  auto selector =
      std::make_shared<Selector>(std::vector<std::unique_ptr<Database>>());
  auto add = [&](Expected<std::unique_ptr<Database>> database) {
    if (!database) {
      selector->openWarnings.push_back(llvm::toString(database.takeError()) +
                                       "; compiling without it");
      return;
    }
    if (ArrayRef<std::string> lines = (*database)->getUnreadableLines();
        !lines.empty())
      selector->openWarnings.push_back(
          formatv("{0}; skipping {1} unreadable line{2}", lines.front(),
                  lines.size(), lines.size() == 1 ? "" : "s"));
    selector->databases.push_back(std::move(*database));
  };
  for (const std::string &path : named)
    add(openDatabase(path));
  if (std::string path = UserDatabase::getDefaultPath();
      useUserDatabase && llvm::sys::fs::exists(path) &&
      !llvm::is_contained(named, path))
    add(UserDatabase::openForReading(path));
  add(openShippedDatabase());
  return selector;
}

Expected<Selection> Selector::select(const RecordKey &key,
                                     const GroupSpace &space,
                                     StringRef explicitConfig,
                                     bool requireRecord) const {
  Selection result;
  if (!explicitConfig.empty()) {
    if (llvm::Error error =
            space.complete(explicitConfig).moveInto(result.config))
      return error;
    result.source = ConfigSource::Explicit;
    result.steps.push_back(("explicit config " + explicitConfig).str());
    return result;
  }

  result.warnings = openWarnings;
  // A kernel op written by hand has no key to look up.
  Search search(key.problem.empty() ? ArrayRef(databases).take_front(0)
                                    : ArrayRef(databases),
                key, space, result);
  if (search.takeOwnRecord())
    return result;
  if (requireRecord)
    return makeError(
        "no usable tuning record for {0} on {1} with {2} CUs{3}", key.problem,
        key.target, key.cuCount,
        result.warnings.empty() ? "" : " (" + result.warnings.back() + ")");

  if (llvm::Error error = space.complete("").moveInto(result.config))
    return error;
  double estimate = space.estimate(result.config);
  if (!search.takeNeighbour(estimate)) {
    if (search.skippedOwnRecord)
      result.source = ConfigSource::Fallback;
    result.steps.push_back(
        formatv("cost model: its best estimate is {0:f2} us", estimate));
  }
  search.warnIfFailedBefore();
  return result;
}
